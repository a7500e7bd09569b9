//! A body as the site will show it, and what writing it loses.

use crate::{
    content::item::{Field, Item, Value},
    drupal::Acting,
    editor::{Error, refuse},
    html::{self, TextFormat},
    plan::Plan,
    view::CUT_MARK,
};

impl Acting<'_> {
    /// The HTML to store. `warnings` gains what was taken out of `typed`.
    pub(crate) async fn clean_body(
        &self,
        typed: &str,
        before: Option<&Item>,
        warnings: &mut Vec<String>,
    ) -> Result<Value, Error> {
        // Agents send back what they read, which is no edit.
        let stored = before.and_then(|item| item.fields.get(&Field::Body));
        if let Some(same) = stored.filter(|body| body.to_string().trim() == typed.trim()) {
            return Ok(same.clone());
        }
        if typed.contains(CUT_MARK) {
            return refuse(
                "`body` is a shortened copy, so saving it would lose the rest. Leave it out, or edit it on the site.",
            );
        }
        let (config, known) = (&self.drupal.config, self.text_format().await?);
        let name = &config.model.site.text_format;
        let why = match known {
            Some(_) => format!("by the site's text format `{name}` or for safety"),
            None => format!(
                "because the site does not say what `{name}` shows, so Drupal's stock format is assumed"
            ),
        };
        let html::Body { html, dropped } =
            html::clean(typed, &known.unwrap_or_else(TextFormat::stock), &config.base_url);
        if html.is_empty() {
            let what = if dropped.is_empty() { "its markup".into() } else { dropped.join(", ") };
            return refuse(format!(
                "Nothing is left of `body` after taking out {what}, {why}. Add some text, or a link to \
                 what it should show."
            ));
        }
        if !dropped.is_empty() {
            warnings.push(format!(
                "This was taken out of the body, {why}: {}. The preview shows what is left.",
                dropped.join(", ")
            ));
        }
        Ok(Value::Text(html))
    }
}

impl Plan {
    /// Refuses to touch the format of a body that was not given, and names what a new body drops.
    pub(crate) fn check_body(&mut self, own_format: &str, shares_field: bool) -> Result<(), Error> {
        let Some(before) = &self.before else { return Ok(()) };
        let Some(old) = before.fields.get(&Field::Body) else { return Ok(()) };
        let other_format = before.body.format.as_ref().filter(|format| *format != own_format);
        match (self.changes.get(&Field::Body), other_format) {
            (Some(Some(new)), _) => {
                self.warnings.extend(other_format.map(|format| {
                    format!("The body's text format changes from `{format}` to `{own_format}`.")
                }));
                let lost = html::losses(&old.to_string(), &new.to_string());
                if !lost.is_empty() {
                    self.warnings.push(format!(
                        "The new body drops this from the present one: {}.",
                        lost.join(", ")
                    ));
                }
            }
            (None, Some(format)) if shares_field && self.changes.contains_key(&Field::Summary) => {
                return refuse(format!(
                    "Drupal saves the summary together with the body, whose text format `{format}` this server may \
                     not write. Nothing was changed. Leave `summary` out, or edit it on the site: {}",
                    before.edit_url
                ));
            }
            _ => {}
        }
        Ok(())
    }
}
