//! Ending connections to upstreams, which blocks and revocations do too.

use store::{FromRow, Rows, Sql, Transaction, jobs};

/// The kind of job that revokes an ended connection's tokens. Its key is the row's id.
pub(crate) const REVOCATION_JOB: &str = "connection_revocation";

/// A row of `ended_connections`.
#[derive(FromRow)]
pub(crate) struct EndedConnection {
    pub(crate) id: String,
    pub(crate) namespace: String,
    pub(crate) sealed: String,
}

/// Deletes the connections that meet `condition`, and has their tokens revoked. Returns their ids.
pub(crate) async fn end_connections(
    transaction: &mut Transaction,
    condition: Sql,
) -> store::Result<Vec<String>> {
    let delete = Sql::new("DELETE FROM connections WHERE").append(condition);
    let ended: Vec<EndedConnection> =
        transaction.run(delete.push("RETURNING id, namespace, sealed")).await?.all()?;
    for connection in &ended {
        connection.queue_revocation(transaction).await?;
    }
    Ok(ended.into_iter().map(|connection| connection.id).collect())
}

impl EndedConnection {
    pub(crate) async fn queue_revocation(
        &self,
        transaction: &mut Transaction,
    ) -> store::Result<()> {
        let Self { id, namespace, sealed } = self;
        let row = [("id", id.into()), ("namespace", namespace.into()), ("sealed", sealed.into())];
        transaction.run(Sql::insert("ended_connections", row)).await?;
        jobs::enqueue(transaction, REVOCATION_JOB, id).await
    }
}
