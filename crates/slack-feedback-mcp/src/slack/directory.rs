//! Looking up channels and users. Results are cached in the process.

use std::{sync::Arc, time::Duration};

use quick_cache::sync::Cache;
use serde_json::Value;
use slack_api::{
    SlackError,
    reply::{list, next_cursor, text_at},
};
use tokio::sync::OnceCell;

use super::{address::Address, api::WebApi};
use crate::clock::Clock;

const PROFILE_TIMEOUT: Duration = Duration::from_secs(2);

/// The workspace's channels and users.
pub(crate) struct Directory {
    api: Arc<WebApi>,
    clock: Clock,
    own_user: OnceCell<String>,
    conversation_ids: Cache<Address, String>,
    joined: Cache<String, ()>,
    user_ids: Cache<Address, String>,
    profiles: Cache<String, UserProfile>,
}

/// What Slack says about the bot token.
pub(crate) struct TokenInfo {
    /// The workspace's name.
    pub(crate) team: Option<String>,
    /// The granted scopes, if Slack listed them.
    pub(crate) scopes: Option<Vec<String>>,
}

#[derive(Clone, Default)]
struct UserProfile {
    name: Option<String>,
    is_bot: bool,
}

impl Directory {
    pub(crate) fn new(api: Arc<WebApi>, clock: Clock) -> Self {
        Self {
            api,
            clock,
            own_user: OnceCell::new(),
            conversation_ids: Cache::new(1000),
            joined: Cache::new(1000),
            user_ids: Cache::new(10_000),
            profiles: Cache::new(10_000),
        }
    }

    /// Returns our bot's user id.
    pub(super) async fn own_user(&self) -> Result<&str, SlackError> {
        let look_up = async || text_at(&self.api.call("auth.test", &[]).await?, "/user_id");
        self.own_user.get_or_try_init(look_up).await.map(String::as_str)
    }

    /// Returns a channel's id or, for a person, the id of our direct messages with them.
    pub(crate) async fn conversation_id(&self, address: &Address) -> Result<String, SlackError> {
        let look_up = async {
            match address {
                Address::ChannelId(id) => Ok(id.clone()),
                Address::ChannelName(name) => self.find_channel(name).await,
                person => {
                    let user = self.user_id(person).await?;
                    let opened = self.api.call("conversations.open", &[("users", &user)]).await?;
                    text_at(&opened, "/channel/id")
                }
            }
        };
        self.conversation_ids.get_or_insert_async(address, look_up).await
    }

    /// Joins `channel`, unless the bot is a member. A bot may be able to post where it cannot read.
    pub(crate) async fn join(&self, channel: &str) -> Result<(), SlackError> {
        let joining = async {
            match self.check_membership(channel).await {
                Err(absent) if absent.is("not_in_channel") => {
                    match self.api.call("conversations.join", &[("channel", channel)]).await {
                        Err(SlackError::Refused { .. }) => Err(absent),
                        joined => joined.map(drop),
                    }
                }
                outcome => outcome,
            }
        };
        self.joined.get_or_insert_async(channel, joining).await
    }

    /// Fails if `channel` is archived, or the bot is not a member.
    pub(crate) async fn check_membership(&self, channel: &str) -> Result<(), SlackError> {
        let info = self.channel_info(channel).await?;
        let flag = |name| info.pointer(&format!("/channel/{name}")).and_then(Value::as_bool);
        match (flag("is_archived"), flag("is_member").or(flag("is_im"))) {
            (Some(true), _) => Err(SlackError::refusal("is_archived")),
            (_, Some(true)) => Ok(()),
            _ => Err(SlackError::refusal("not_in_channel")),
        }
    }

    pub(crate) async fn is_public(&self, channel: &str) -> Result<bool, SlackError> {
        Ok(self.channel_info(channel).await?.pointer("/channel/is_private") == Some(&false.into()))
    }

    pub(crate) async fn is_named(&self, channel: &str, name: &str) -> Result<bool, SlackError> {
        Ok(self.channel_info(channel).await?.pointer("/channel/name") == Some(&name.into()))
    }

    /// Returns a person's user id. Fails if the workspace has no such member.
    pub(crate) async fn user_id(&self, person: &Address) -> Result<String, SlackError> {
        let (method, argument) = if matches!(person, Address::Email(_)) {
            ("users.lookupByEmail", "email")
        } else {
            ("users.info", "user")
        };
        let look_up = async {
            text_at(&self.api.call(method, &[(argument, &person.to_string())]).await?, "/user/id")
        };
        self.user_ids.get_or_insert_async(person, look_up).await
    }

    /// Returns a user's name, if Slack gives it promptly.
    pub(crate) async fn user_name(&self, user: &str) -> Option<String> {
        self.profile(user).await?.name
    }

    /// Whether `user` is a bot. False if Slack does not say so promptly.
    pub(crate) async fn is_bot(&self, user: &str) -> bool {
        self.profile(user).await.is_some_and(|profile| profile.is_bot)
    }

    /// Asks Slack about the bot token. The answer is not cached.
    pub(crate) async fn token_info(&self) -> Result<TokenInfo, SlackError> {
        let (headers, reply) = self.api.client.call(&self.api.bot_token, "auth.test", &[]).await?;
        let scopes = headers.get("x-oauth-scopes").and_then(|value| value.to_str().ok());
        Ok(TokenInfo {
            team: text_at(&reply, "/team").ok(),
            scopes: scopes.map(|scopes| identity::split_scopes(scopes).collect()),
        })
    }

    /// Looks up a profile. It is optional, so this waits neither for the rate limiter nor for a slow Slack.
    async fn profile(&self, user: &str) -> Option<UserProfile> {
        let look_up = async {
            match self.api.try_call("users.info", &[("user", user)]).await {
                Ok(info) => Ok(UserProfile {
                    name: ["/user/profile/real_name", "/user/real_name", "/user/name"]
                        .iter()
                        .find_map(|path| text_at(&info, path).ok()),
                    is_bot: info.pointer("/user/is_bot") == Some(&true.into()),
                }),
                Err(SlackError::Refused { .. }) => Ok(UserProfile::default()),
                Err(transient) => Err(transient),
            }
        };
        let profile = self.profiles.get_or_insert_async(user, look_up);
        self.clock.timeout_at(self.clock.now() + PROFILE_TIMEOUT, profile).await?.ok()
    }

    async fn channel_info(&self, channel: &str) -> Result<Value, SlackError> {
        self.api.call("conversations.info", &[("channel", channel)]).await
    }

    async fn find_channel(&self, name: &str) -> Result<String, SlackError> {
        // Our own channels first, which are few even where a workspace has many thousands.
        if let Ok(Some(id)) = self.search("users.conversations", name).await {
            return Ok(id);
        }
        let found = self.search("conversations.list", name).await?;
        found.ok_or_else(|| SlackError::refusal("channel_not_found"))
    }

    /// Pages through the channels that `method` lists, and returns the id of the one called `name`.
    async fn search(&self, method: &str, name: &str) -> Result<Option<String>, SlackError> {
        let mut next = Some(String::new());
        while let Some(cursor) = next {
            let arguments = [
                ("types", "public_channel,private_channel"),
                ("limit", "200"),
                ("cursor", &cursor),
            ];
            let page = self.api.call(method, &arguments).await?;
            if let Some(channel) =
                list(&page, "channels").find(|channel| channel.get("name") == Some(&name.into()))
            {
                return text_at(channel, "/id").map(Some);
            }
            next = next_cursor(&page);
        }
        Ok(None)
    }
}
