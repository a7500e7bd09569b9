//! `[audit]`.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AuditConfig {
    pub(crate) store_arguments: bool,
    /// 0 keeps rows for ever.
    pub(crate) retention_days: u16,
}

impl Default for AuditConfig {
    fn default() -> Self {
        Self { store_arguments: false, retention_days: 90 }
    }
}
