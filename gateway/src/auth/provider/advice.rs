//! The setting that fixes a provider's refusal.

use crate::auth::oauth_client::ErrorReply;

/// Says what the provider answered, and what the operator can change if that is known.
pub(crate) fn explain(reply: &ErrorReply) -> String {
    let fix = if reply.blames_a_scope() {
        r#"; allow the client that scope at the provider, or leave it out in `[sign_in]`, as in `parameters = { scope = "openid email" }`"#
    } else if reply.blames_the_client() || reply.status == 401 {
        "; check `client_id` and `client_secret`"
    } else {
        ""
    };
    format!("{reply}{fix}")
}
