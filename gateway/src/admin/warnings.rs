//! Likely mistakes in a valid configuration.

use std::collections::BTreeMap;

use serde_json::Value;

use super::catalogs::Catalogs;
use crate::{
    config::Config,
    policy::{Inventory, Kind, Policy},
};

/// Lists what is valid in the configuration, but probably not what was meant.
pub(crate) fn warnings(config: &Config, policy: &Policy, catalogs: &Catalogs) -> Vec<String> {
    let mut inventory =
        Inventory { outside_realms: config.outside_realms(), ..Inventory::default() };
    inventory.unseen.extend(config.disabled.iter().map(|namespace| namespace.0.as_str()));
    let mut shared_uris = BTreeMap::new();
    for (namespace, catalog) in catalogs {
        let Some(catalog) = catalog else {
            inventory.unseen.push(namespace);
            continue;
        };
        for entry in catalog.tools.entries.iter().chain(&catalog.prompts.entries) {
            let properties = entry.input_schema.get("properties").and_then(Value::as_object);
            inventory.offers.push((
                entry.offer(policy),
                properties.map(|all| all.keys().map(String::as_str).collect()),
            ));
        }
        for uri in catalog.resources.keys().chain(catalog.templates.keys()) {
            inventory.uris.push(uri);
            let others = catalogs.iter().filter(|(other, _)| *other != namespace);
            for (other, _) in
                others.filter(|(_, other)| other.as_ref().is_some_and(|c| c.claims(uri)))
            {
                shared_uris.entry((other.min(namespace), other.max(namespace))).or_insert(uri);
            }
        }
    }

    let mut warnings = policy.warnings(&inventory);
    for pattern in config
        .limits
        .tools
        .keys()
        .filter(|pattern| !inventory.may_match(Kind::Tool, &(*pattern).clone().into()))
    {
        warnings.push(format!("the rate limit for `{pattern}` matches no tool"));
    }
    warnings.extend(shared_uris.into_iter().map(|((one, other), uri)| {
        format!("`{one}` and `{other}` offer the same resources, such as `{uri}`; `/mcp` withholds those from callers of both")
    }));
    warnings
}
