//! `countersign review`.

use std::process::ExitCode;

use countersign_gateway::{Installation, InstallationFlags};
use identity::Profile;

use crate::{credential, output};

#[derive(clap::Args)]
pub(crate) struct Review {
    /// Only this server's changes
    namespace: Option<String>,
    /// Accept the changes. If the last run showed any, only those
    #[arg(long, env = "COUNTERSIGN_REVIEW_ACCEPT")]
    accept: bool,
    /// Accept only if the changes are still those for which this digest was printed
    #[arg(long, env = "COUNTERSIGN_REVIEW_DIGEST", requires = "accept")]
    digest: Option<String>,
    #[command(flatten)]
    installation: InstallationFlags,
}

impl Review {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        let mut review = Installation::locate(&self.installation)?.review(self.namespace).await?;
        for change in &review.changes {
            let state = if change.is_held { "held" } else { "in effect" };
            output::print(format!(
                "{change}: {state}\n{}\n",
                output::escape_lines(&change.diff())
            ))?;
        }
        let count = review.changes.len();
        if count == 0 {
            output::print("Nothing has changed since the last review.")?;
        } else if self.accept {
            let operator = Profile { subject: "operator".into(), ..credential::operator() };
            let accepted = review.accept(self.digest.as_deref(), &operator).await?;
            output::print(format!("Accepted {accepted} of {count}."))?;
            for change in &review.changes {
                output::print(format!(
                    "- Not accepted, because there is something new since your last look: {change}"
                ))?;
            }
        }
        review.mark_shown().await?;

        let (open, held) =
            (review.changes.len(), review.changes.iter().filter(|change| change.is_held).count());
        if open > 0 {
            output::print(format!(
                "{open} to review, {held} held. To accept exactly these, add `--accept --digest {}`.",
                review.digest()
            ))?;
        }
        Ok(output::exit_code(held == 0))
    }
}
