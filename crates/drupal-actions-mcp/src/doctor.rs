//! What `countersign doctor` checks. It writes nothing.

use std::sync::Arc;

use anyhow::{bail, ensure};

use crate::{content::Kind, drupal::status, editor::Editor};

/// Checks the key, the modules, the permissions and the content model, and returns a summary.
pub(crate) async fn check(editor: Arc<Editor>) -> anyhow::Result<String> {
    let (client, model) = (&editor.client, &editor.client.config.model);
    status::check_key(client).await?;
    let Some(status) = status::read(client).await? else {
        bail!("the module `access_mcp_author` is missing; install it from `deploy/drupal`");
    };
    let bundle = &model.of(Kind::Announcement).bundle;
    let faults = [
        (status.read_only, "JSON:API is in read-only mode; allow writes at /admin/config/services/jsonapi".to_owned()),
        (
            !status.missing_permissions.is_empty(),
            format!("the service account's role is missing a permission; grant it: {}", status.missing_permissions.join(", ")),
        ),
        (!status.bundles.contains(bundle), format!("the bundle `{bundle}` is not in `bundles` of `access_mcp_author.settings`")),
        (
            model.has_events() && !status.events,
            "the module `access_events_api` is missing; install it, or give the content model an empty `[events]`".to_owned(),
        ),
    ];
    let faults: Vec<_> =
        faults.into_iter().filter_map(|(applies, advice)| applies.then_some(advice)).collect();
    ensure!(faults.is_empty(), faults.join("; and "));

    let announcements = model
        .of(Kind::Announcement)
        .fields
        .values()
        .map(|field| (format!("node/{bundle}"), &**field));
    let tags = (format!("taxonomy_term/{}", model.site.tag_vocabulary), "name");
    let groups = model
        .has_groups()
        .then(|| (format!("node/{}", model.groups.bundle), &*model.groups.coordinator_field));
    for (kind, field) in announcements.chain([tags]).chain(groups) {
        let exists = status::has_field(client, &format!("/jsonapi/{kind}"), field).await?;
        ensure!(
            exists,
            "the site has no `{kind}` with a field `{field}`; correct the content model"
        );
    }
    let outdated = if status.has_current_modules() {
        ""
    } else {
        ", but the modules are outdated; copy them again from `deploy/drupal`"
    };
    Ok(format!(
        "{} takes the key and allows writes, and has its modules and permissions{outdated}",
        client.config.base_url
    ))
}
