//! A folder with a model in the layout of Sentence Transformers.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::de::DeserializeOwned;
use service::{DataDir, Settings};
use store::Location;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const MODULES: &str = "modules.json";
pub(crate) const POOLING: &str = "1_Pooling/config.json";
pub(crate) const LIMITS: &str = "sentence_bert_config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
/// The files that a model needs, the smallest first.
pub(crate) const FILES: [&str; 6] = [CONFIG, MODULES, POOLING, LIMITS, TOKENIZER, WEIGHTS];
/// Where a pulled model came from.
pub(crate) const SOURCE: &str = "source.txt";

/// How much of the end of the weights goes into a fingerprint.
const SAMPLE_BYTES: u64 = 64 << 10;

/// Where a model is, or would be.
#[derive(Clone, Debug)]
pub struct ModelFolder(pub PathBuf);

impl ModelFolder {
    /// Returns `COUNTERSIGN_MODEL_DIR`, or else `model` in the data directory, if there is one.
    pub fn locate(settings: &Settings, location: &Location) -> Option<Self> {
        if let Some(folder) = settings.text("COUNTERSIGN_MODEL_DIR") {
            return Some(Self(folder.into()));
        }
        let data = match location {
            Location::Sqlite(directory) => directory.clone(),
            Location::Postgres(_) => (settings.text("COUNTERSIGN_DATA_DIR").map(PathBuf::from))
                .or_else(DataDir::platform_default)?,
        };
        Some(Self(data.join("model")))
    }

    /// Returns true if it is missing, or has none of a model's files.
    pub(crate) fn is_empty(&self) -> bool {
        !FILES.iter().any(|name| self.path(name).exists())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub(crate) fn read_json<T: DeserializeOwned>(&self, name: &str) -> anyhow::Result<T> {
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(self.path(name))?)?);
        read().with_context(|| format!("cannot read `{name}`"))
    }

    pub(crate) fn model_name(&self) -> String {
        let source = std::fs::read_to_string(self.path(SOURCE));
        let source = source.as_deref().map_or(&*self.0, |text| Path::new(text.trim()));
        source.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Tells one model from another, without reading all of its weights.
    pub(crate) fn fingerprint(&self) -> anyhow::Result<String> {
        let read_end = || {
            let (mut file, mut end) = (File::open(self.path(WEIGHTS))?, Vec::new());
            let length = file.metadata()?.len();
            file.seek(SeekFrom::Start(length.saturating_sub(SAMPLE_BYTES)))?;
            file.read_to_end(&mut end).map(|_| (length, end))
        };
        let weights = read_end().with_context(|| format!("cannot read `{WEIGHTS}`"))?;
        Ok(wire::fingerprint(&(weights, self.read_json::<serde_json::Value>(POOLING)?)))
    }
}
