//! The upstreams' catalogs, for commands that keep nothing running.

use std::{collections::BTreeMap, sync::Arc};

use wire::RawJson;

use crate::{
    catalog::{Catalog, Listing},
    config::{Config, UpstreamConfig},
    upstream::{SharedResources, Spec, Tuning, Upstream},
};

/// Each built-in server's namespace and tool definitions.
pub type BuiltInTools = BTreeMap<String, Vec<RawJson>>;

/// Each catalog by its namespace. It is `None` where the upstream has never answered.
pub(super) type Catalogs = BTreeMap<String, Option<Arc<Catalog>>>;

pub(super) async fn outside_upstream(
    name: &str,
    table: &UpstreamConfig,
    config: &Config,
    shared: &SharedResources,
) -> anyhow::Result<Upstream> {
    Upstream::new(name, Spec::new(table, config, false), Tuning::new(name, table, config), shared)
        .await
}

pub(super) fn built_in_catalogs(built_in: &BuiltInTools) -> Catalogs {
    let catalog = |(namespace, tools): (&String, &Vec<_>)| {
        let listing = Listing { tools: tools.clone(), ..Listing::default() };
        (namespace.clone(), Some(Catalog::new(&namespace.as_str().into(), listing).into()))
    };
    built_in.iter().map(catalog).collect()
}
