//! Resolving the people that an agent names.

use crate::{
    error::Error,
    slack::{Address, Directory},
};

/// Returns the sorted user ids of `entries`, which are email addresses or member ids. A refusal names
/// `argument` as their source.
pub(crate) async fn user_ids(
    directory: &Directory,
    argument: &str,
    entries: &[String],
) -> Result<Vec<String>, Error> {
    let mut ids = Vec::new();
    for entry in entries {
        let refuse = |why: &dyn std::fmt::Display| {
            Error::Refused(format!("`{entry:.80}` in `{argument}` is no member. {why}"))
        };
        let person = Address::parse(entry).filter(Address::is_person);
        let person = person
            .ok_or_else(|| refuse(&"Give an email address, or a member id such as `U012AB3CD`."))?;
        match directory.user_id(&person).await {
            Err(error) if error.is("users_not_found") || error.is("user_not_found") => {
                return Err(refuse(&error));
            }
            id => ids.push(id?),
        }
    }
    ids.sort();
    ids.dedup();
    Ok(ids)
}
