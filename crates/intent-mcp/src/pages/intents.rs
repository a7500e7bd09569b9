//! The person's own intents: adding, editing and archiving them.

use axum::{body::Bytes, extract::Path, response::Redirect};
use maud::{Markup, html};
use serde::Deserialize;
use strum::VariantNames;
use web::{
    Problem, reveal,
    widgets::{Tone, badge, empty, select_field},
};

use super::visit::Visit;
use crate::{
    backend::{Backend, Change, parse_id},
    intent::{Intent, Stance},
    submission::{MAX_COUNTERPART_CHARS, MAX_PAYLOAD_CHARS, StatedIntent, Submission, is_blank},
};

#[derive(Deserialize)]
struct IntentForm {
    #[serde(default)]
    payload: String,
    stance: Option<Stance>,
    counterpart: Option<String>,
    incognito: Option<bool>,
}

#[derive(Deserialize)]
struct ArchiveForm {
    archived: bool,
}

impl IntentForm {
    fn read(body: &[u8]) -> Result<Self, Problem> {
        let form: Self = web::read_form(body)?;
        let length = |text: &str| text.chars().count();
        if is_blank(&form.payload)
            || length(&form.payload) > MAX_PAYLOAD_CHARS
            || form.counterpart.as_deref().is_some_and(|text| length(text) > MAX_COUNTERPART_CHARS)
        {
            return Err(Problem::bad_input(format!(
                "Go back, and write an intent of up to {MAX_PAYLOAD_CHARS} characters. Who would fit takes up to {MAX_COUNTERPART_CHARS}."
            )));
        }
        Ok(form)
    }
}

pub(super) async fn show(visit: Visit) -> Result<Markup, Problem> {
    let archived = visit.query.archived.unwrap_or_default();
    let listing = visit.backend.list(visit.context(), archived, visit.list_page()).await?;
    let (other_list, other_label) = if archived {
        ("/", "Show current ones")
    } else {
        ("/?archived=true", "Show archived ones")
    };
    let content = html! {
        @if !archived {
            details.card open[listing.intents.is_empty()] {
                summary { "New intent" }
                (visit.form("fields", "/", &fields(None)))
            }
        } @else if listing.intents.is_empty() {
            (empty("Nothing is archived", "An archived intent is kept, and matches nobody."))
        }
        @for intent in &listing.intents { (card(&visit, intent)) }
        p { a href=(visit.frame.url(other_list)) { (other_label) } }
    };
    visit.page("/", content, listing.next_page).await
}

pub(super) async fn add(visit: Visit, body: Bytes) -> Result<Redirect, Problem> {
    let IntentForm { payload, stance, counterpart, incognito } = IntentForm::read(&body)?;
    let stated = Submission::of_stated(vec![StatedIntent { payload, stance, counterpart }])?;
    let submission = Submission { incognito: incognito.unwrap_or_default(), ..stated };
    let saved = visit.backend.extract(visit.context(), submission).await?;
    match (saved.intents.first(), saved.duplicates.first()) {
        (Some(_), _) => Ok(visit.go_to("/")),
        (None, Some(_)) => {
            Err(Problem::bad_input("You have that intent already. Go back, and edit it instead."))
        }
        (None, None) => Err(Problem::bad_input(saved.notes.join(" "))),
    }
}

pub(super) async fn edit(
    Path(id): Path<String>,
    visit: Visit,
    body: Bytes,
) -> Result<Redirect, Problem> {
    let IntentForm { payload, stance, counterpart, incognito } = IntentForm::read(&body)?;
    let change = Change {
        payload: Some(payload),
        stance,
        counterpart,
        incognito: incognito.or(Some(false)),
    };
    let intent = visit.backend.update(visit.context(), &parse_id(&id)?, change).await?;
    Ok(visit.go_to(&format!("/#intent-{}", intent.id)))
}

pub(super) async fn archive(
    Path(id): Path<String>,
    visit: Visit,
    body: Bytes,
) -> Result<Redirect, Problem> {
    let ArchiveForm { archived } = web::read_form(&body)?;
    visit.backend.set_archived(visit.context(), &parse_id(&id)?, archived).await?;
    Ok(visit.go_to("/"))
}

fn card(visit: &Visit, intent: &Intent) -> Markup {
    let path = format!("/intents/{}", intent.id);
    let archive = html! {
        button.quiet name="archived" value=(!intent.is_archived) { (if intent.is_archived { "Restore" } else { "Archive" }) }
    };
    html! {
        article.card id={ "intent-" (intent.id) } {
            p.prose { (reveal(&intent.payload)) }
            .spread {
                small {
                    @if let Some(stance) = intent.stance { (badge(stance.as_ref(), Tone::Plain)) " " }
                    "Visible to " (reveal(&intent.visible_to)) "."
                }
                (visit.form("actions", &format!("{path}/archive"), &archive))
            }
            @if !intent.is_archived {
                details { summary { "Edit" } (visit.form("fields", &path, &fields(Some(intent)))) }
            }
        }
    }
}

fn fields(intent: Option<&Intent>) -> Markup {
    let stance = intent
        .filter(|intent| intent.is_stance_given)
        .and_then(|intent| intent.stance.as_ref())
        .map(AsRef::as_ref);
    html! {
        label.wide {
            "What you seek or offer"
            textarea name="payload" rows="2" required maxlength=(MAX_PAYLOAD_CHARS) placeholder="Seeking a Rust mentor" {
                @if let Some(intent) = intent { (intent.payload) }
            }
        }
        label.wide {
            "What someone who fits would say (optional; it finds better matches, and is not shown to others)"
            input name="counterpart" maxlength=(MAX_COUNTERPART_CHARS) placeholder="I teach Rust to beginners"
                value=[intent.and_then(|intent| intent.counterpart.as_ref())];
        }
        (select_field("Stance (Both is for peers)", "stance", Some("As the words show"), Stance::VARIANTS, stance))
        label.check {
            input type="checkbox" name="incognito" value="true" checked[intent.is_some_and(|intent| intent.is_incognito)];
            "Hide it from everyone"
        }
        button.primary { "Save" }
    }
}
