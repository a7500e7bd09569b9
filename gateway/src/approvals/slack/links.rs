//! Slack accounts that act for console sessions.
//!
//! A person proves that an account is theirs by opening, in their session, a link that the app has
//! sent to it.

use identity::Profile;
use slack_api::{SlackError, reply::text_at};
use store::{Database, FromRow, Owner, Rows, Sql, Timestamp};

use super::{SlackApp, describe, message};
use crate::auth::{AuthStores, Freshness, Login, LoginError};

/// The store of links.
pub(crate) struct SlackLinks(pub(crate) Database);

#[derive(FromRow)]
pub(super) struct Link {
    pub(super) slack_user: String,
    login: String,
    login_key: String,
}

impl SlackLinks {
    /// Returns the member ids that `person` has linked.
    pub(crate) async fn of(&self, person: &Owner) -> store::Result<Vec<String>> {
        Ok(self.select(person.filter()).await?.into_iter().map(|link| link.slack_user).collect())
    }

    pub(crate) async fn remove(&self, person: &Owner) -> store::Result<()> {
        self.0
            .write(Sql::new("DELETE FROM slack_links WHERE").append(person.filter()))
            .await
            .map(drop)
    }

    /// The links that meet `condition` and whose sessions have not ended.
    pub(super) async fn select(&self, condition: Sql) -> store::Result<Vec<Link>> {
        let select = Sql::new("SELECT slack_user, login, slack_links.login_key FROM slack_links")
            .push("JOIN sessions ON hash = session WHERE expires_at > ? AND")
            .bind(Timestamp::now());
        self.0.read(select.append(condition)).await?.all()
    }
}

impl SlackApp<'_> {
    pub(super) fn links(&self) -> SlackLinks {
        SlackLinks(self.approvals.database.clone())
    }

    /// Finds the member with this id or email address, and sends them the link that `url_for` makes
    /// of their id. The error is for the person.
    pub(crate) async fn invite(
        &self,
        member: &str,
        person: &Profile,
        url_for: impl Fn(&str) -> String,
    ) -> Result<(), String> {
        let inviting = async {
            let found = if member.trim_start_matches('@').contains('@') {
                self.call("users.lookupByEmail", &[("email", member)]).await?
            } else {
                self.call("users.info", &[("user", &member.trim_start_matches('@').to_uppercase())])
                    .await?
            };
            let id = text_at(&found, "/user/id")?;
            let (channel, invitation) =
                (self.direct_channel(&id).await?, message::invitation(person, &url_for(&id)));
            self.write("chat.postMessage", &[("channel", &channel)], &invitation).await
        };
        inviting.await.map(drop).map_err(|error: SlackError| describe(&error))
    }

    /// Lets `member` act for `person` while the session with this hash lasts. It replaces any other
    /// link of either.
    pub(crate) async fn link(
        &self,
        member: &str,
        person: &Owner,
        login: &Login,
        session: &str,
    ) -> anyhow::Result<()> {
        let row = [
            ("slack_user", member.into()),
            ("session", session.into()),
            ("realm", (&person.realm).into()),
            ("subject", (&person.subject).into()),
            ("login_key", (&login.seal_key(&self.tokens.bot_token)?).into()),
        ];
        let mut transaction = self.approvals.database.begin().await?;
        let delete = Sql::new("DELETE FROM slack_links WHERE slack_user = ? OR").bind(member);
        transaction.run(delete.append(person.filter())).await?;
        transaction.run(Sql::insert("slack_links", row)).await?;
        Ok(transaction.commit().await?)
    }

    /// Returns a link's person, checked as a request to the console would be, and their login's id.
    pub(super) async fn person_of(&self, link: &Link) -> Result<(Profile, String), LoginError> {
        let login =
            Login::from_sealed_key(link.login.clone(), &link.login_key, &self.tokens.bot_token);
        let login =
            login.map_err(|_| LoginError::Ended("The app's token has changed since.".into()))?;
        let (logins, provider) =
            (AuthStores::new(&self.approvals.database).logins, self.snapshot.provider.as_ref());
        let person =
            logins.resolve(&login, provider, Freshness::Recent, &self.approvals.runs).await?;
        Ok((person, login.id))
    }
}
