//! Renewing a sign-in's tokens at the provider, and reading the person's claims again.

use anyhow::anyhow;
use identity::{Claims, Metadata, Profile, RateLimited};
use oauth2::TokenResponse;
use serde_json::Value;

use super::{
    Provider, ProviderError, SignedIn, Tokens, signed_in::merge_claims,
    token_endpoint::TokenEndpoint, user_info::UserInfo,
};

/// How much of a person's claims a renewal has read.
pub(in crate::auth) enum ClaimsRead {
    Complete,
    /// User info has failed for this cause, and a new ID token gives all that decides access.
    IdTokenOnly(anyhow::Error),
}

/// The result of [`renew`], which [`read_claims`] needs.
pub(in crate::auth) struct Renewal {
    metadata: Metadata,
    id_token: Option<String>,
}

/// Replaces the tokens with new ones, if there is a refresh token among them.
pub(in crate::auth) async fn renew(
    provider: &Provider,
    SignedIn { claims, tokens }: &mut SignedIn,
) -> Result<Renewal, ProviderError> {
    let metadata = provider.metadata().await.map_err(|cause| {
        if cause.is::<RateLimited>() { ProviderError::Busy(cause) } else { cause.into() }
    })?;
    let Some(refresh_token) = tokens.refresh_token.clone() else {
        return Ok(Renewal { metadata, id_token: None });
    };
    // The provider would answer `invalid_grant`, as it does for a person who has left.
    if let Some(client_id) = other_client(provider, claims, tokens) {
        let fault = anyhow!(
            "a sign-in was made with the `client_id` `{client_id}`; set that again, or revoke \
             the person's clients in the console so that they sign in again"
        );
        return Err(fault.into());
    }
    let issued = TokenEndpoint::new(&provider.config, &metadata)?.refresh(&refresh_token).await?;
    tokens.refresh_token = issued.refresh_token().cloned().or(Some(refresh_token));
    tokens.access_token = issued.access_token;
    tokens.client_id = Some(provider.config.client_id.clone());
    Ok(Renewal { metadata, id_token: issued.id_token })
}

/// Returns the client that a sign-in was made with, if that is known and is not the configured one.
fn other_client<'a>(
    provider: &Provider,
    claims: &'a Claims,
    tokens: &'a Tokens,
) -> Option<&'a str> {
    // Claims that expire are an ID token's, and its audience is the client.
    let audience = claims.get("aud").filter(|_| claims.contains_key("exp"));
    let clients = match (&tokens.client_id, audience) {
        (Some(client_id), _) => vec![client_id.as_str()],
        (None, Some(Value::Array(audiences))) => {
            audiences.iter().filter_map(Value::as_str).collect()
        }
        (None, audience) => audience.and_then(Value::as_str).into_iter().collect(),
    };
    clients.first().copied().filter(|_| !clients.contains(&provider.config.client_id.as_str()))
}

/// Replaces the claims with what the provider says now, so a lost role is lost. If it gives
/// only an ID token where it used to give more, that is laid over the old claims.
pub(in crate::auth) async fn read_claims(
    provider: &Provider,
    Renewal { metadata, id_token }: Renewal,
    SignedIn { claims, tokens }: &mut SignedIn,
) -> Result<ClaimsRead, ProviderError> {
    // It has just renewed the person's tokens, so an answer that does not fit is no refusal.
    let as_fault = |error: ProviderError| match error {
        ProviderError::Refused(why) => ProviderError::Unavailable(anyhow!(why)),
        other => other,
    };
    let signed = match id_token {
        Some(id_token) => provider.verify(&id_token).await.map_err(as_fault)?,
        None => Claims::new(),
    };
    let answer = match UserInfo::fetch(&provider.config.issuer, &metadata, tokens).await {
        Ok(UserInfo::Given(details)) => {
            tokens.opens_user_info = Some(true);
            *claims = merge_claims(claims.get("sub"), details, signed).map_err(as_fault)?;
            return Ok(ClaimsRead::Complete);
        }
        other => other,
    };
    *claims = merge_claims(claims.get("sub"), claims.clone(), signed.clone()).map_err(as_fault)?;
    let is_enough = gives_same_access(provider, &signed, claims);
    let answer = match answer {
        Ok(answer) => answer,
        Err(cause) => return without_user_info(cause, is_enough),
    };

    // Until this is known, missing claims are a fault and never a refusal.
    if tokens.opens_user_info.is_none() && (is_enough || answer == UserInfo::NotOffered) {
        tokens.opens_user_info = Some(false);
    }
    let never_needs_it = tokens.opens_user_info == Some(false);
    if never_needs_it && !signed.is_empty() {
        *claims = signed;
        return Ok(ClaimsRead::Complete);
    }
    if answer != UserInfo::Unreadable && (never_needs_it || tokens.refresh_token.is_none()) {
        return Err(ProviderError::Refused("it has no way to ask about a person again".into()));
    }
    without_user_info(anyhow!("its `userinfo_endpoint` gave no claims"), is_enough)
}

/// Returns true if `part` of a person's claims gives the same access as `all`. That it admits them
/// is not enough, since a rule may deny by a role that `part` leaves out.
fn gives_same_access(provider: &Provider, part: &Claims, all: &Claims) -> bool {
    let access = |claims| Some(Profile { name: None, ..provider.config.admit(claims).ok()? });
    access(part).is_some_and(|given| Some(given) == access(all))
}

fn without_user_info(
    cause: anyhow::Error,
    id_token_is_enough: bool,
) -> Result<ClaimsRead, ProviderError> {
    if id_token_is_enough {
        Ok(ClaimsRead::IdTokenOnly(cause))
    } else {
        Err(ProviderError::Busy(cause))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use testkit::FakeProvider;
    use url::Url;

    use super::*;
    use crate::{auth::Account, config::Config, util::Secret};

    fn provider_of(table: &str) -> Provider {
        Provider::new(Config::from_text(table).unwrap().sign_in.unwrap())
    }

    /// A sign-in as earlier versions stored it, with nothing but its two tokens.
    async fn earlier_sign_in() -> (FakeProvider, Provider, SignedIn) {
        let fake = FakeProvider::start(json!({ "sub": "ann", "groups": ["staff"] })).await;
        let provider = provider_of(&fake.table("allow.groups = 'staff'"));
        let (back, attempt) = ("http://localhost/back", Secret::generate());
        let url = provider.authorization_url(back, &attempt, Account::Any).await.unwrap();
        let browser = service::http_client(&url).redirect(reqwest::redirect::Policy::none());
        let reply = browser.build().unwrap().get(url).send().await.unwrap();
        let location = Url::parse(reply.headers()["location"].to_str().unwrap()).unwrap();
        let (_, code) = location.query_pairs().find(|(name, _)| name == "code").unwrap();

        let SignedIn { claims, tokens } = provider.redeem(&code, back, &attempt).await.unwrap();
        let stored =
            json!({ "access_token": tokens.access_token, "refresh_token": tokens.refresh_token });
        (fake, provider, SignedIn { claims, tokens: serde_json::from_value(stored).unwrap() })
    }

    #[tokio::test]
    async fn an_earlier_sign_in_keeps_its_claims_while_user_info_gives_none() {
        for (status, has_id_token) in
            [(403, true), (403, false), (401, true), (401, false), (200, true)]
        {
            let (fake, provider, mut signed_in) = earlier_sign_in().await;
            fake.directory().faults = [("/me", status)].into();
            for _ in 0..2 {
                let mut renewal = renew(&provider, &mut signed_in).await.unwrap();
                renewal.id_token = renewal.id_token.filter(|_| has_id_token);
                let outcome = read_claims(&provider, renewal, &mut signed_in).await;
                assert!(matches!(outcome, Err(ProviderError::Busy(_))), "{status} {has_id_token}");
                provider.config.admit(&signed_in.claims).unwrap();
            }
        }
    }

    #[tokio::test]
    async fn an_earlier_sign_in_that_needs_no_user_info_follows_its_id_token() {
        let (fake, provider, mut signed_in) = earlier_sign_in().await;
        fake.directory().faults = [("/me", 401)].into();
        for (id_token, is_admitted) in [(json!({ "groups": ["staff"] }), true), (json!({}), false)]
        {
            fake.directory().forgery = id_token;
            let renewal = renew(&provider, &mut signed_in).await.unwrap();
            read_claims(&provider, renewal, &mut signed_in).await.unwrap();
            assert_eq!(provider.config.admit(&signed_in.claims).is_ok(), is_admitted);
        }
    }

    #[tokio::test]
    async fn an_earlier_sign_in_outlasts_another_client_id() {
        let (fake, provider, mut signed_in) = earlier_sign_in().await;
        let other =
            provider_of(&fake.table("allow.groups = 'staff'").replace("'gateway'", "'another'"));
        assert!(matches!(renew(&other, &mut signed_in).await, Err(ProviderError::Unavailable(_))));
        renew(&provider, &mut signed_in).await.unwrap();
    }
}
