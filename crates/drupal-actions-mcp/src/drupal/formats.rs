//! The site's text format, over the module `access_mcp_author`.

use super::{Acting, DrupalError};
use crate::html::TextFormat;

impl Acting<'_> {
    /// The format that bodies are written in, or `None` if the site cannot tell.
    pub(crate) async fn text_format(&self) -> Result<Option<TextFormat>, DrupalError> {
        if !self.user.has_current_modules() {
            return Ok(None);
        }
        let query = [("name", &*self.drupal.config.model.site.text_format)];
        let format = serde_json::from_value(self.get("/api/mcp/text-format", &query).await?);
        format.map(Some).map_err(|_| DrupalError::Unanswered("its reply is no text format".into()))
    }
}
