//! `countersign person`.

use std::process::ExitCode;

use anyhow::{bail, ensure};
use countersign_gateway::{Installation, InstallationFlags, People};
use identity::LOCAL_REALM;
use store::Location;

use crate::{
    output::{self, inert},
    personal_data::Case,
    servers,
    token::name,
};

#[derive(clap::Subcommand)]
pub(crate) enum Person {
    /// End someone's tokens, cookies, service credentials and open approvals, and keep them out
    Block(Who),
    /// Let someone sign in again
    Unblock(Who),
    /// Show who is blocked
    Blocked(InstallationFlags),
    /// Print, as JSON, what the gateway and every server hold about someone
    Export(Who),
    /// Delete someone's data in every server, and pseudonymise their audit rows
    Erase {
        #[command(flatten)]
        who: Who,
        /// Only say what would be erased
        #[arg(long, env = "COUNTERSIGN_DRY_RUN")]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct Who {
    /// Their subject, as the audit shows it
    #[arg(long, env = "COUNTERSIGN_SUB", value_name = "ID", value_parser = name)]
    sub: String,
    /// Their provider's issuer URL, or `local` [default: the one in which they are known]
    #[arg(long, env = "COUNTERSIGN_REALM", value_parser = name)]
    realm: Option<String>,
    #[command(flatten)]
    installation: InstallationFlags,
}

impl Person {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Block(who) => {
                let (people, realm) = who.find().await?;
                if !people.realms_of(&who.sub).await?.contains(&realm) {
                    output::remark(format!(
                        "warning: nobody with the subject `{}` has been seen. A subject is not an email address; `audit` shows it.",
                        who.sub
                    ));
                }
                let ended = people
                    .block(&realm, &who.sub)
                    .await?
                    .map(|(count, what)| format!("{count} {what}"))
                    .join(", ");
                people
                    .record_command(
                        "person_block",
                        &people.last_seen(&realm, &who.sub).await?,
                        &ended,
                    )
                    .await?;
                output::print(format!("Blocked `{}` of {realm}, and ended {ended}.", who.sub))?;
            }
            Self::Unblock(who) => {
                let (people, realm) = who.find().await?;
                let was_blocked = people.unblock(&realm, &who.sub).await?;
                ensure!(
                    was_blocked,
                    "`{}` of {realm} is not blocked; `person blocked` shows who is",
                    who.sub
                );
                people
                    .record_command(
                        "person_unblock",
                        &people.last_seen(&realm, &who.sub).await?,
                        "",
                    )
                    .await?;
                output::print(format!("`{}` of {realm} can sign in again.", who.sub))?;
            }
            Self::Export(who) => return who.case().await?.export().await,
            Self::Erase { who, dry_run } => return who.case().await?.erase(dry_run).await,
            Self::Blocked(flags) => {
                for block in Installation::locate(&flags)?.people().await?.blocks().await? {
                    output::print(inert(&format!(
                        "{:.0}  {}  {}",
                        block.since, block.realm, block.subject
                    )))?;
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Who {
    async fn find(&self) -> anyhow::Result<(People, String)> {
        let installation = Installation::locate(&self.installation)?;
        let people = installation.people().await?;
        let realm = realm_of(&installation, &people, &self.sub, self.realm.as_deref()).await?;
        Ok((people, realm))
    }

    async fn case(&self) -> anyhow::Result<Case> {
        let installation = Installation::locate(&self.installation)?;
        let location = installation.location();
        // A mistyped directory would otherwise become a new installation, in which nothing is found.
        let is_found = is_installed(location).await?;
        ensure!(
            is_found,
            "there is no installation in {location}; give the `--data-dir` or `DATABASE_URL` that it runs with"
        );
        let (people, realm) = self.find().await?;
        let person = people.last_seen(&realm, &self.sub).await?;
        Ok(Case { installation, people, person })
    }
}

/// Never a guess between realms, or a command would report success about the wrong person.
pub(crate) async fn realm_of(
    installation: &Installation,
    people: &People,
    subject: &str,
    given: Option<&str>,
) -> anyhow::Result<String> {
    let (seen, mut realms) = (people.realms_of(subject).await?, installation.outside_realms()?);
    realms.push(LOCAL_REALM.to_owned());
    let same = |realm: &&String| {
        given.is_some_and(|given| realm.trim_end_matches('/') == given.trim_end_matches('/'))
    };
    match (given, seen.as_slice(), realms.as_slice()) {
        (Some(given), ..) => match realms.iter().chain(&seen).find(same) {
            Some(realm) => Ok(realm.clone()),
            None => bail!("there is no realm `{given}`; use one of: {}", realms.join(", ")),
        },
        (None, [only], _) | (None, [], [only]) => Ok(only.clone()),
        (None, [], _) => bail!(
            "nobody with the subject `{subject}` has been seen; check it in `audit`, or pass `--realm` with one of: {}",
            realms.join(", ")
        ),
        (None, ..) => bail!(
            "`{subject}` is known in several realms; pass `--realm` with one of: {}",
            seen.join(", ")
        ),
    }
}

/// A server that runs alone has no gateway beside it.
async fn is_installed(location: &Location) -> anyhow::Result<bool> {
    for part in servers::parts() {
        if part.stored_version(location).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
