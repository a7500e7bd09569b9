//! Putting a model into its folder, from the Hugging Face Hub or from another folder.

use std::{path::Path, time::Duration};

use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{StatusCode, redirect::Policy};
use service::Settings;
use tokio::io::AsyncWriteExt;
use url::Url;

use crate::{
    encoder::Encoder,
    folder::{FILES, ModelFolder, SOURCE},
};

pub const DEFAULT_MODEL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

const HUB: &str = "https://huggingface.co";
const IDLE_TIMEOUT: Duration = Duration::from_mins(5);
const PROGRESS: &str = "{msg:26} {bar:30} {bytes} of {total_bytes}, {eta} left";

/// Fills `folder` from `source`, which is another folder or a model's name at the hub. The model
/// that was there is replaced only once the new one has embedded a sentence.
pub async fn pull(source: &str, folder: &ModelFolder, settings: &Settings) -> anyhow::Result<()> {
    let prepare =
        || std::fs::create_dir_all(&folder.0).and_then(|()| tempfile::tempdir_in(&folder.0));
    let staging = prepare().with_context(|| format!("cannot write to `{}`", folder.0.display()))?;
    let new = ModelFolder(staging.path().to_owned());
    for name in FILES {
        let file = new.path(name);
        create_parent(&file)?;
        if Path::new(source).is_dir() {
            let copying = tokio::fs::copy(Path::new(source).join(name), &file);
            copying.await.with_context(|| format!("cannot copy `{name}` from `{source}`"))?;
        } else {
            download(&file_url(source, name, settings)?, name, &file).await?;
        }
    }
    std::fs::write(new.path(SOURCE), format!("{source}\n"))?;

    let tried = new.clone();
    let trying = tokio::task::spawn_blocking(move || Encoder::load(&tried)?.embed("Hello"));
    trying.await?.with_context(|| format!("`{source}` cannot be used, so nothing was changed"))?;
    for name in FILES.into_iter().chain([SOURCE]) {
        create_parent(&folder.path(name))?;
        std::fs::rename(new.path(name), folder.path(name))?;
    }
    Ok(())
}

fn create_parent(file: &Path) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), std::fs::create_dir_all)
}

fn file_url(model: &str, name: &str, settings: &Settings) -> anyhow::Result<Url> {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    // People paste the address of the model's page.
    let model = model.trim_start_matches(HUB).trim_matches('/');
    ensure!(
        model.split_once('/').is_some_and(|(owner, name)| is_plain(owner) && is_plain(name)),
        "`{model}` is neither a folder nor a model's name, such as `{DEFAULT_MODEL}`"
    );
    let hub = settings.url("HF_ENDPOINT")?;
    let hub = hub.as_ref().map_or(HUB, |url| url.as_str().trim_end_matches('/'));
    Ok(format!("{hub}/{model}/resolve/main/{name}").parse()?)
}

async fn download(url: &Url, name: &'static str, target: &Path) -> anyhow::Result<()> {
    let broken = |error: reqwest::Error| {
        anyhow::anyhow!(
            "cannot download {url} ({}); try again, or download the model elsewhere and give its folder",
            service::root_cause(&error)
        )
    };
    let client = service::http_client(url).redirect(Policy::default()).read_timeout(IDLE_TIMEOUT);
    let client = client.https_only(url.scheme() == "https").build()?;
    let mut response = client.get(url.clone()).send().await.map_err(broken)?;
    match response.status() {
        StatusCode::OK => {}
        status if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS => bail!(
            "{url} answered {status}; name a public Sentence Transformers model that has `{name}`"
        ),
        status => bail!("{url} answered {status}; try again later"),
    }

    let progress = ProgressBar::new(response.content_length().unwrap_or_default())
        .with_style(ProgressStyle::with_template(PROGRESS)?)
        .with_message(name);
    let mut file = tokio::fs::File::create(target).await?;
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        file.write_all(&chunk).await.with_context(|| format!("cannot write `{name}`"))?;
        progress.inc(chunk.len() as u64);
    }
    progress.finish_and_clear();
    Ok(file.sync_all().await?)
}
