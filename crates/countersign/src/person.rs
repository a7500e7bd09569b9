//! `countersign person`.

use std::process::ExitCode;

use anyhow::{bail, ensure};
use countersign_gateway::{Block, Installation, InstallationFlags, Stores};
use identity::LOCAL_REALM;
use store::{Location, Owner};

use crate::{
    flags::name,
    output::{self, escape},
    personal_data::DataRequest,
    servers,
};

#[derive(clap::Subcommand)]
pub(crate) enum PersonCommand {
    /// End someone's tokens, cookies, service credentials, connections and open approvals, and keep them out
    Block(SubjectFlags),
    /// Let someone sign in again
    Unblock(SubjectFlags),
    /// Show who is blocked
    Blocked(InstallationFlags),
    /// Print, as JSON, what the gateway and every server hold about someone
    Export(SubjectFlags),
    /// Delete someone's data in every server, and pseudonymise their audit rows
    Erase {
        #[command(flatten)]
        who: SubjectFlags,
        /// Only say what would be erased
        #[arg(long, env = "COUNTERSIGN_DRY_RUN")]
        dry_run: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct SubjectFlags {
    /// Their subject, as the audit shows it
    #[arg(long, env = "COUNTERSIGN_SUB", value_name = "ID", value_parser = name)]
    sub: String,
    /// Their provider's issuer URL, or `local` [default: the one in which they are known]
    #[arg(long, env = "COUNTERSIGN_REALM", value_parser = name)]
    realm: Option<String>,
    #[command(flatten)]
    installation: InstallationFlags,
}

impl PersonCommand {
    pub(crate) async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Block(who) => block(&who).await?,
            Self::Unblock(who) => unblock(&who).await?,
            Self::Blocked(flags) => list_blocked(&flags).await?,
            Self::Export(who) => return who.data_request().await?.export().await,
            Self::Erase { who, dry_run } => return who.data_request().await?.erase(dry_run).await,
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn block(who: &SubjectFlags) -> anyhow::Result<()> {
    let (stores, person) = who.find().await?;
    let Owner { realm, subject } = &person;
    if !stores.auth.subjects.realms_of(subject).await?.contains(realm) {
        output::print_stderr(format!(
            "warning: nobody with the subject `{subject}` has been seen. A subject is not an email address; `audit` shows it."
        ));
    }
    let ended = stores.auth.blocks.block(&person).await?.to_string();
    stores
        .audit
        .record("person_block", &stores.auth.subjects.last_seen(&person).await?, &ended)
        .await?;
    output::print(format!("Blocked `{subject}` of {realm}, and ended {ended}."))?;
    revoke_upstream(&Installation::locate(&who.installation)?, &stores).await;
    Ok(())
}

/// Revokes the tokens of connections that a command has ended, and warns of any that are left.
pub(crate) async fn revoke_upstream(installation: &Installation, stores: &Stores) {
    if !matches!(installation.finish_revocations(stores).await, Ok(true)) {
        output::print_stderr(
            "warning: an upstream has not revoked a token yet. The gateway keeps asking for a day, and no longer uses it.",
        );
    }
}

async fn unblock(who: &SubjectFlags) -> anyhow::Result<()> {
    let (stores, person) = who.find().await?;
    let Owner { realm, subject } = &person;
    let was_blocked = stores.auth.blocks.unblock(&person).await?;
    ensure!(was_blocked, "`{subject}` of {realm} is not blocked; `person blocked` shows who is");
    stores
        .audit
        .record("person_unblock", &stores.auth.subjects.last_seen(&person).await?, "")
        .await?;
    Ok(output::print(format!("`{subject}` of {realm} can sign in again."))?)
}

async fn list_blocked(flags: &InstallationFlags) -> anyhow::Result<()> {
    let stores = Installation::locate(flags)?.stores().await?;
    for Block { person, blocked_at } in stores.auth.blocks.list().await? {
        output::print(escape(&format!("{blocked_at:.0}  {}  {}", person.realm, person.subject)))?;
    }
    Ok(())
}

impl SubjectFlags {
    /// Opens the stores, and works out which person the flags mean.
    async fn find(&self) -> anyhow::Result<(Stores, Owner)> {
        let installation = Installation::locate(&self.installation)?;
        let stores = installation.stores().await?;
        let realm = realm_of(&installation, &stores, &self.sub, self.realm.as_deref()).await?;
        Ok((stores, Owner::new(realm, &self.sub)))
    }

    async fn data_request(&self) -> anyhow::Result<DataRequest> {
        let installation = Installation::locate(&self.installation)?;
        let location = installation.location();
        // A mistyped directory would otherwise become a new installation, in which nothing is found.
        let is_found = is_installed(location).await?;
        ensure!(
            is_found,
            "there is no installation in {location}; give the `--data-dir` or `DATABASE_URL` that it runs with"
        );
        let (stores, person) = self.find().await?;
        let person = stores.auth.subjects.last_seen(&person).await?;
        Ok(DataRequest { installation, stores, person })
    }
}

/// Returns a subject's realm: the `given` one, or else the only one that is possible. It never
/// guesses between realms, or a command would report success about the wrong person.
pub(crate) async fn realm_of(
    installation: &Installation,
    stores: &Stores,
    subject: &str,
    given: Option<&str>,
) -> anyhow::Result<String> {
    let (seen, mut realms) =
        (stores.auth.subjects.realms_of(subject).await?, installation.outside_realms()?);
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

/// Returns true if any part has data here. A server that runs alone has no gateway beside it.
async fn is_installed(location: &Location) -> anyhow::Result<bool> {
    for part in servers::parts() {
        if part.stored_version(location).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
