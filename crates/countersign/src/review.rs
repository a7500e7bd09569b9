//! `countersign review`.

use std::process::ExitCode;

use countersign_gateway::{Installation, InstallationFlags};
use identity::Profile;

use crate::{credential, output};

#[derive(clap::Args)]
pub(crate) struct Review {
    /// Only this server's changes
    namespace: Option<String>,
    /// Accept the changes. After a run without it, only those that it showed
    #[arg(long, env = "COUNTERSIGN_REVIEW_ACCEPT")]
    accept: bool,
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
            let accepted = review.accept(&operator).await?;
            output::print(format!("Accepted {accepted} of {count}."))?;
            for change in &review.changes {
                output::print(format!(
                    "- Not accepted, because it came after your last look: {change}"
                ))?;
            }
        }
        review.mark_shown().await?;

        let (open, held) =
            (review.changes.len(), review.changes.iter().filter(|change| change.is_held).count());
        if open > 0 {
            output::print(format!(
                "{open} to review, {held} held. To accept what is shown here, run this with `--accept`."
            ))?;
        }
        Ok(output::exit_code(held == 0))
    }
}
