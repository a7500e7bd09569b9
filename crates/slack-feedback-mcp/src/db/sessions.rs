//! Settings for one agent's questions, so that a person's agents do not collide.

use identity::Caller;
use serde::{Deserialize, Serialize};
use store::Sql;

use crate::{
    desk::{Desk, Error, from_json, owned_by, to_json},
    slack::{Address, SlackError},
};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Session {
    pub(crate) label: Option<String>,
    /// An id. Without one, the server's own channel.
    pub(crate) channel: Option<String>,
    pub(crate) mention: Vec<String>,
}

impl Desk {
    pub(crate) async fn session(&self, caller: &Caller, id: &str) -> Result<Session, Error> {
        let select = Sql::new("SELECT settings FROM sessions WHERE id = ? AND")
            .bind(id.trim())
            .append(owned_by(caller));
        let row = self.database.read(select).await?.pop();
        let row = row.ok_or_else(|| {
            Error::Refused(
                "You have no session with that id. Start one with configure_session.".into(),
            )
        })?;
        Ok(from_json(&row, "settings")?)
    }

    /// Gives the session's id. With `id`, the caller has already been shown to own it.
    pub(crate) async fn save_session(
        &self,
        caller: &Caller,
        id: Option<&str>,
        session: &Session,
    ) -> store::Result<String> {
        let id = id.map_or_else(|| uuid::Uuid::new_v4().to_string(), |id| id.trim().to_owned());
        let row = [
            ("id", (&id).into()),
            ("realm", (&caller.realm).into()),
            ("subject", (&caller.subject).into()),
            ("settings", (&to_json(session)).into()),
            ("updated_at", self.clock.now().into()),
        ];
        let replace = "ON CONFLICT (id) DO UPDATE SET settings = excluded.settings, updated_at = excluded.updated_at";
        self.database.write(Sql::insert("sessions", row).push(replace)).await?;
        Ok(id)
    }

    /// The id of a channel that the operator has allowed, from its name or id.
    pub(crate) async fn allowed_channel(
        &self,
        text: &str,
        or_escalation: bool,
    ) -> Result<String, Error> {
        let allowed: Vec<_> = self
            .config
            .channels()
            .chain(self.config.escalate_to.iter().filter(|_| or_escalation))
            .collect();
        let asked = Address::parse(text);
        if let Some(same) = allowed.iter().find(|address| Some(**address) == asked.as_ref()) {
            return Ok(self.slack.conversation(same).await?);
        }
        // A name and an id may still be one channel. Nothing else is ever looked up for a caller.
        for address in &allowed {
            let id = match self.slack.conversation(address).await {
                Err(SlackError::Refused { .. }) => continue,
                id => id?,
            };
            let is_same = match &asked {
                Some(Address::ChannelId(asked)) => *asked == id,
                Some(Address::ChannelName(name)) if matches!(address, Address::ChannelId(_)) => {
                    self.slack.is_named(&id, name).await?
                }
                _ => false,
            };
            if is_same {
                return Ok(id);
            }
        }
        let names: Vec<_> = self.config.channels().map(ToString::to_string).collect();
        Err(Error::Refused(format!(
            "`{text:.80}` is not a channel that this server may use. Use one of: {}. The operator can add more to `SLACK_CHANNELS`.",
            names.join(", ")
        )))
    }

    /// The user ids for the entries of the argument `name`.
    pub(crate) async fn members(
        &self,
        name: &str,
        entries: &[String],
    ) -> Result<Vec<String>, Error> {
        let mut ids = Vec::new();
        for entry in entries {
            let refuse = |why: &dyn std::fmt::Display| {
                Error::Refused(format!("`{entry:.80}` in `{name}` is no member. {why}"))
            };
            let person = Address::parse(entry).filter(Address::is_person);
            let person = person.ok_or_else(|| {
                refuse(&"Give an email address, or a member id such as `U012AB3CD`.")
            })?;
            match self.slack.user(&person).await {
                Err(error) if error.is("users_not_found") || error.is("user_not_found") => {
                    return Err(refuse(&error));
                }
                id => ids.push(id?),
            }
        }
        ids.sort();
        ids.dedup();
        Ok(ids)
    }
}
