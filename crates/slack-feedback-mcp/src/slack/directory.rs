//! From names to ids, and back. What has been found is remembered by the process.

use std::time::Duration;

use quick_cache::sync::Cache;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Address, Slack, SlackError, api::next_cursor, message::list};

const WAIT_FOR_PROFILE: Duration = Duration::from_secs(2);

pub(super) struct Directory {
    own_user: OnceCell<String>,
    /// The conversation that each address stands for.
    conversations: Cache<Address, String>,
    joined: Cache<String, ()>,
    users: Cache<Address, String>,
    profiles: Cache<String, Profile>,
}

#[derive(Clone, Default)]
struct Profile {
    name: Option<String>,
    is_bot: bool,
}

impl Default for Directory {
    fn default() -> Self {
        Self {
            own_user: OnceCell::new(),
            conversations: Cache::new(1000),
            joined: Cache::new(1000),
            users: Cache::new(10_000),
            profiles: Cache::new(10_000),
        }
    }
}

impl Slack {
    pub(super) async fn own_user(&self) -> Result<&str, SlackError> {
        let found = self
            .directory
            .own_user
            .get_or_try_init(async || text_at(&self.call("auth.test", &[]).await?, "/user_id"));
        found.await.map(String::as_str)
    }

    /// A channel's id, or that of our direct messages with a person.
    pub(crate) async fn conversation(&self, address: &Address) -> Result<String, SlackError> {
        let look_up = async {
            match address {
                Address::ChannelId(id) => Ok(id.clone()),
                Address::ChannelName(name) => self.channel_named(name).await,
                person => text_at(
                    &self
                        .call("conversations.open", &[("users", &self.user(person).await?)])
                        .await?,
                    "/channel/id",
                ),
            }
        };
        self.directory.conversations.get_or_insert_async(address, look_up).await
    }

    /// Makes sure that we can hear in `channel`: a bot may be able to post where it cannot read.
    pub(crate) async fn join(&self, channel: &str) -> Result<(), SlackError> {
        let joining = async {
            match self.check_membership(channel).await {
                Err(absent) if absent.is("not_in_channel") => {
                    match self.call("conversations.join", &[("channel", channel)]).await {
                        Err(SlackError::Refused { .. }) => Err(absent),
                        joined => joined.map(drop),
                    }
                }
                outcome => outcome,
            }
        };
        self.directory.joined.get_or_insert_async(channel, joining).await
    }

    pub(crate) async fn check_membership(&self, channel: &str) -> Result<(), SlackError> {
        let info = self.call("conversations.info", &[("channel", channel)]).await?;
        let flag = |name| info.pointer(&format!("/channel/{name}")).and_then(Value::as_bool);
        match (flag("is_archived"), flag("is_member").or(flag("is_im"))) {
            (Some(true), _) => Err(SlackError::refusal("is_archived")),
            (_, Some(true)) => Ok(()),
            _ => Err(SlackError::refusal("not_in_channel")),
        }
    }

    pub(crate) async fn is_public(&self, channel: &str) -> Result<bool, SlackError> {
        let info = self.call("conversations.info", &[("channel", channel)]).await?;
        Ok(info.pointer("/channel/is_private") == Some(&false.into()))
    }

    pub(crate) async fn is_named(&self, channel: &str, name: &str) -> Result<bool, SlackError> {
        Ok(self.call("conversations.info", &[("channel", channel)]).await?.pointer("/channel/name")
            == Some(&name.into()))
    }

    /// The id of a member, who must exist.
    pub(crate) async fn user(&self, person: &Address) -> Result<String, SlackError> {
        let (method, argument) = if matches!(person, Address::Email(_)) {
            ("users.lookupByEmail", "email")
        } else {
            ("users.info", "user")
        };
        let look_up = async {
            text_at(&self.call(method, &[(argument, &person.to_string())]).await?, "/user/id")
        };
        self.directory.users.get_or_insert_async(person, look_up).await
    }

    pub(crate) async fn name_of(&self, user: &str) -> Option<String> {
        self.profile(user).await?.name
    }

    /// False, too, when Slack does not say.
    pub(crate) async fn is_bot(&self, user: &str) -> bool {
        self.profile(user).await.is_some_and(|profile| profile.is_bot)
    }

    /// A nicety, which is not worth waiting for the budget or for a slow Slack.
    async fn profile(&self, user: &str) -> Option<Profile> {
        let look_up = async {
            match self.call_by(0, "users.info", &[("user", user)]).await {
                Ok(info) => Ok(Profile {
                    name: ["/user/profile/real_name", "/user/real_name", "/user/name"]
                        .iter()
                        .find_map(|path| text_at(&info, path).ok()),
                    is_bot: info.pointer("/user/is_bot") == Some(&true.into()),
                }),
                Err(SlackError::Refused { .. }) => Ok(Profile::default()),
                Err(passing) => Err(passing),
            }
        };
        let profile = self.directory.profiles.get_or_insert_async(user, look_up);
        self.clock.by(self.clock.after(WAIT_FOR_PROFILE), profile).await?.ok()
    }

    /// The workspace's name, and the bot's scopes if Slack tells them.
    pub(crate) async fn installation(&self) -> Result<(String, Option<Vec<String>>), SlackError> {
        let (headers, reply) = self.send(&self.bot_token, "auth.test", &[]).await?;
        let scopes = headers.get("x-oauth-scopes").and_then(|value| value.to_str().ok());
        Ok((
            text_at(&reply, "/team").unwrap_or_default(),
            scopes.map(|scopes| identity::split_scopes(scopes).collect()),
        ))
    }

    async fn channel_named(&self, name: &str) -> Result<String, SlackError> {
        // Our own channels first, which are few even where a workspace has many thousands.
        for method in ["users.conversations", "conversations.list"] {
            match self.search(method, name).await {
                Ok(Some(id)) => return Ok(id),
                Err(error) if method == "conversations.list" => return Err(error),
                Ok(None) | Err(_) => {}
            }
        }
        Err(SlackError::refusal("channel_not_found"))
    }

    async fn search(&self, method: &str, name: &str) -> Result<Option<String>, SlackError> {
        let mut cursor = Some(String::new());
        while let Some(at) = cursor {
            let page = self
                .call(
                    method,
                    &[
                        ("types", "public_channel,private_channel"),
                        ("limit", "200"),
                        ("cursor", &at),
                    ],
                )
                .await?;
            if let Some(channel) =
                list(&page, "channels").find(|channel| channel.get("name") == Some(&name.into()))
            {
                return text_at(channel, "/id").map(Some);
            }
            cursor = next_cursor(&page);
        }
        Ok(None)
    }
}

pub(super) fn text_at(reply: &Value, path: &str) -> Result<String, SlackError> {
    let text = reply.pointer(path).and_then(Value::as_str).filter(|text| !text.is_empty());
    text.map(str::to_owned)
        .ok_or_else(|| SlackError::ReadFailed(format!("its reply has no `{path}`")))
}
