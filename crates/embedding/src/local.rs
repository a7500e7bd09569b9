//! A model that runs in this process, off the request threads.

use std::sync::Arc;

use anyhow::Context;
use tokio::sync::Mutex;

use crate::{ModelFolder, encoder::Encoder};

/// A model in a folder. It is loaded when it is first needed, since most commands never need it.
pub struct LocalModel {
    pub(crate) name: String,
    pub(crate) id: String,
    folder: ModelFolder,
    /// Locked for each text, so that a backlog takes one thread of the blocking pool.
    encoder: Arc<Mutex<Option<Encoder>>>,
}

impl LocalModel {
    pub fn open(folder: ModelFolder) -> anyhow::Result<Self> {
        let id = format!("local {}", folder.fingerprint().with_context(|| unusable(&folder))?);
        Ok(Self { name: folder.model_name(), id, folder, encoder: Arc::default() })
    }

    /// Returns the embedding of `text`, or of as much of its start as the model reads.
    pub async fn embed(&self, text: &str) -> anyhow::Result<Vec<f32>> {
        let (folder, text) = (self.folder.clone(), text.to_owned());
        let mut slot = Arc::clone(&self.encoder).lock_owned().await;
        let work = move || {
            let encoder = match slot.take() {
                Some(encoder) => encoder,
                None => Encoder::load(&folder).with_context(|| unusable(&folder))?,
            };
            slot.insert(encoder).embed(&text)
        };
        tokio::task::spawn_blocking(work).await?
    }
}

fn unusable(folder: &ModelFolder) -> String {
    format!(
        "the embedding model in `{}` cannot be used, so replace it with `countersign model pull`",
        folder.0.display()
    )
}
