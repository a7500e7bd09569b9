//! What an analyser is given.

use store::{Database, Flag, FromRow, Rows, Sql};

use crate::item::Kind;

/// The parts of a stored item that an analyser reads.
#[derive(Default, FromRow)]
pub(super) struct AnalysisInput {
    pub(super) feedback: String,
    pub(super) context: Option<String>,
    pub(super) tool_name: Option<String>,
    pub(super) kind: Option<Kind>,
    pub(super) task_completed: Option<Flag>,
    pub(super) organization: Option<String>,
    pub(super) user_email: Option<String>,
    pub(super) user_agent: Option<String>,
}

impl AnalysisInput {
    /// Reads the item with this id. Returns `None` if it has been deleted.
    pub(super) async fn load(database: &Database, id: &str) -> store::Result<Option<Self>> {
        let select = Sql::new("SELECT feedback, context, tool_name, kind, task_completed,")
            .push("NULLIF(org, '') AS organization, user_email, user_agent")
            .push("FROM feedback WHERE id = ?")
            .bind(id);
        database.read(select).await?.optional()
    }
}
