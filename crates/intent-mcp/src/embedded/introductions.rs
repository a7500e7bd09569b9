//! Acting on a match: asking to meet, answering, and dismissing.

use std::{sync::Arc, time::Duration};

use identity::Caller;
use store::{Database, OrgName, Organization, Rows, Sql, Timestamp, Transaction};

use super::{
    dismissals::{self, Person},
    introduction_table::{self, Row, select},
    judge::{Candidate, shorten},
    matching::Matcher,
};
use crate::{
    backend::Page,
    error::{Result, refuse},
    introduction::{
        Dismissal, Introduction, IntroductionList, MAX_CONTACT_CHARS, MAX_NOTE_CHARS, State,
    },
    privacy::{Pseudonyms, public_name, without_emails},
    submission::is_blank,
};

/// The most people whom one person may ask within a day.
const MAX_DAILY_REQUESTS: i64 = 10;

pub(crate) struct Introductions {
    pub(super) database: Database,
    pub(super) matcher: Arc<Matcher>,
    pub(super) pseudonyms: Pseudonyms,
}

/// A request to meet one of the caller's matches.
pub(crate) struct Request<'a> {
    /// As the match shows it.
    pub(crate) subject: &'a str,
    /// The caller's intents that it matches. If there are none, the newest are tried.
    pub(crate) intent_ids: &'a [String],
    pub(crate) note: &'a str,
    pub(crate) contact: &'a str,
}

impl Introductions {
    /// Asks a match to meet. Asking again replaces the note and the contact, and asking someone who has asked first
    /// accepts their request.
    pub(crate) async fn request(
        &self,
        caller: &Caller,
        request: Request<'_>,
    ) -> Result<Introduction> {
        let note = without_emails(checked("note", request.note, MAX_NOTE_CHARS)?);
        let contact = checked("contact", request.contact, MAX_CONTACT_CHARS)?;
        let other =
            self.matcher.match_with(caller, request.subject.trim(), request.intent_ids).await?;

        let mut transaction = self.begin(caller).await?;
        transaction.run(dismissals::removal(caller, &other.subject)).await?;
        let between = select(caller, "*").push("AND ? IN (asker, recipient)").bind(&other.subject);
        let earlier = between.push("ORDER BY (state = 'accepted') DESC");
        let row = match transaction.run(earlier).await?.all::<Row>()?.into_iter().next() {
            Some(row) if row.is_accepted() => row,
            Some(theirs) if theirs.asker != caller.subject => {
                record_answer(&mut transaction, &theirs.id, Some(contact)).await?
            }
            _ => record_request(&mut transaction, caller, other, &note, contact).await?,
        };
        transaction.commit().await?;
        Ok(row.seen_by(caller, &self.pseudonyms))
    }

    /// Accepts an introduction with the caller's `contact`, or without one declines it.
    pub(crate) async fn answer(
        &self,
        caller: &Caller,
        id: &str,
        contact: Option<&str>,
    ) -> Result<Introduction> {
        let contact =
            contact.map(|text| checked("contact", text, MAX_CONTACT_CHARS)).transpose()?;
        let mut transaction = self.begin(caller).await?;
        let find = select(caller, "*")
            .push("AND id = ? AND recipient = ?")
            .bind(id.trim())
            .bind(&caller.subject);
        let row = match transaction.run(find).await?.optional::<Row>()? {
            None => {
                return refuse(
                    "No introduction with that id waits for you. It may have been withdrawn.",
                );
            }
            Some(row) if row.is_accepted() && contact.is_none() => {
                return refuse(
                    "You have accepted it, so they may have seen your contact. It cannot be declined now.",
                );
            }
            Some(row) => record_answer(&mut transaction, &row.id, contact).await?,
        };
        transaction.commit().await?;
        Ok(row.seen_by(caller, &self.pseudonyms))
    }

    pub(crate) async fn list(&self, caller: &Caller, page: Page) -> Result<IntroductionList> {
        let rows = introduction_table::list(&self.database, caller, page).await?;
        let next_page = (rows.len() > page.size().into()).then(|| page.number() + 1);
        let seen = rows
            .into_iter()
            .take(page.size().into())
            .map(|row| row.seen_by(caller, &self.pseudonyms));
        Ok(IntroductionList { introductions: seen.collect(), next_page })
    }

    pub(crate) async fn count_waiting(&self, caller: &Caller) -> Result<i64> {
        Ok(introduction_table::count_waiting(&self.database, caller).await?)
    }

    /// Keeps a match, or someone who has asked to meet, out of the caller's sight, and withdraws a request to them.
    pub(crate) async fn dismiss(
        &self,
        caller: &Caller,
        subject: &str,
        intent_ids: &[String],
    ) -> Result<Dismissal> {
        let mut known = dismissals::list(&self.database, caller).await?;
        known.extend(introduction_table::people(&self.database, caller).await?);
        let person = if let Some(person) = self.find_among(known, subject) {
            person
        } else {
            let other = self.matcher.match_with(caller, subject.trim(), intent_ids).await?;
            Person { subject: other.subject, name: other.found.name }
        };
        let mut transaction = self.begin(caller).await?;
        transaction.run(dismissals::addition(caller, &person)).await?;
        let withdraw = Sql::update("introductions", [("withdrawn", true.into())]);
        transaction.run(withdraw.append(own_request(caller, &person.subject))).await?;
        transaction.commit().await?;
        Ok(self.dismissal(person, true))
    }

    pub(crate) async fn restore(&self, caller: &Caller, subject: &str) -> Result<Dismissal> {
        let Some(person) =
            self.find_among(dismissals::list(&self.database, caller).await?, subject)
        else {
            return refuse(format!("You have not dismissed `{subject:.100}`."));
        };
        self.database.write(dismissals::removal(caller, &person.subject)).await?;
        Ok(self.dismissal(person, false))
    }

    pub(crate) async fn dismissed(&self, caller: &Caller) -> Result<Vec<Dismissal>> {
        let people = dismissals::list(&self.database, caller).await?;
        Ok(people.into_iter().map(|person| self.dismissal(person, true)).collect())
    }

    fn find_among(&self, people: Vec<Person>, subject: &str) -> Option<Person> {
        people
            .into_iter()
            .find(|person| self.pseudonyms.public_subject(&person.subject) == subject.trim())
    }

    fn dismissal(&self, Person { subject, name }: Person, is_dismissed: bool) -> Dismissal {
        Dismissal { name, subject: self.pseudonyms.public_subject(&subject), is_dismissed }
    }

    /// Starts a change. They are made one at a time, so that two who ask each other get one introduction.
    async fn begin(&self, caller: &Caller) -> store::Result<Transaction> {
        let mut transaction = self.database.begin().await?;
        transaction.lock(&format!("introductions {}", caller.realm)).await?;
        Ok(transaction)
    }
}

fn checked<'a>(name: &str, text: &'a str, limit: usize) -> Result<&'a str> {
    if is_blank(text) || text.trim().chars().count() > limit {
        return refuse(format!("Give a {name} of 1 to {limit} characters. Nothing was sent."));
    }
    Ok(text.trim())
}

/// Returns the `WHERE` clause for the caller's request to `recipient`, unless that has been accepted.
fn own_request(caller: &Caller, recipient: &str) -> Sql {
    Sql::new("WHERE")
        .append(Organization::of(caller).filter())
        .push("AND asker = ? AND recipient = ? AND state <> 'accepted'")
        .bind(&caller.subject)
        .bind(recipient)
}

async fn record_request(
    transaction: &mut Transaction,
    caller: &Caller,
    other: Candidate,
    note: &str,
    contact: &str,
) -> Result<Row> {
    let changes =
        [("note", note.into()), ("asker_contact", contact.into()), ("withdrawn", false.into())];
    let renew = Sql::update("introductions", changes).append(own_request(caller, &other.subject));
    if let Some(row) = transaction.run(renew.push("RETURNING *")).await?.optional()? {
        return Ok(row);
    }
    let now = Timestamp::now();
    let count = Sql::new(
        "SELECT count(*) FROM introductions WHERE realm = ? AND asker = ? AND created_at > ?",
    )
    .bind(&caller.realm)
    .bind(&caller.subject)
    .bind(now - Duration::from_hours(24));
    if transaction.run(count).await?.scalar::<i64>()? >= MAX_DAILY_REQUESTS {
        return refuse(format!(
            "You have asked {MAX_DAILY_REQUESTS} people within a day, which is the limit. Nothing was sent. Ask again tomorrow."
        ));
    }
    let row = [
        ("id", (&uuid::Uuid::now_v7().to_string()).into()),
        ("realm", (&caller.realm).into()),
        ("org", OrgName::of(caller).into()),
        ("state", State::Waiting.as_ref().into()),
        ("note", note.into()),
        ("created_at", now.into()),
        ("asker", (&caller.subject).into()),
        ("asker_name", public_name(caller.name.as_deref()).as_deref().into()),
        ("asker_intent", (&shorten(&without_emails(&other.own_text))).into()),
        ("asker_contact", contact.into()),
        ("recipient", (&other.subject).into()),
        ("recipient_name", other.found.name.as_deref().into()),
        ("recipient_intent", (&shorten(&other.their_text)).into()),
    ];
    Ok(transaction.run(Sql::insert("introductions", row).push("RETURNING *")).await?.one()?)
}

async fn record_answer(
    transaction: &mut Transaction,
    id: &str,
    contact: Option<&str>,
) -> store::Result<Row> {
    let state = if contact.is_some() { State::Accepted } else { State::Declined };
    let columns = [("state", state.as_ref().into()), ("recipient_contact", contact.into())];
    let update = Sql::update("introductions", columns).push("WHERE id = ? RETURNING *").bind(id);
    transaction.run(update).await?.one()
}
