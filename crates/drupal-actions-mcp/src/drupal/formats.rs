//! The site's text format, over the module `access_mcp_author`.

use super::{DrupalError, UserClient};
use crate::html::TextFormat;

/// Returns the format that bodies are written in, or `None` if the site's modules cannot tell.
pub(crate) async fn text_format(site: &UserClient<'_>) -> Result<Option<TextFormat>, DrupalError> {
    if !site.user.has_current_modules() {
        return Ok(None);
    }
    let query = [("name", &*site.model().site.text_format)];
    let format = serde_json::from_value(site.get("/api/mcp/text-format", &query).await?);
    format.map(Some).map_err(|_| DrupalError::Unanswered("its reply is no text format".into()))
}
