//! The scheduler. Slack counts calls for the whole app, so the count lives in the database.
//!
//! Each call books the next free slot, which makes waiting first come, first served.

use std::time::Duration;

use store::{Row, Sql};

use super::{Slack, SlackError};

/// The milliseconds between calls, and how many may go at once after a quiet spell.
fn pace(account: &str) -> (i64, i64) {
    match account {
        _ if account.starts_with("chat.postMessage") => (1300, 3),
        // Tier 2 allows 20 a minute.
        "conversations.list" => (4300, 5),
        // Tier 3 allows 50, and this is 48.
        _ => (1500, 8),
    }
}

impl Slack {
    /// Returns when a call may be made, or at once if that would be after `deadline`.
    pub(super) async fn take_turn(&self, account: &str, deadline: i64) -> Result<(), SlackError> {
        let (interval, burst) = pace(account);
        let credit = interval * (burst - 1);
        loop {
            let (now, (paid_at, blocked_until)) = (self.clock.now(), self.balance(account).await?);
            let turn = now.max(paid_at - credit).max(blocked_until);
            if turn > deadline.max(now) {
                return Err(SlackError::RateLimited(self.clock.until(turn)));
            }
            let book = Sql::insert("budgets", [("method", account.into()), ("paid_at", (paid_at.max(turn) + interval).into())])
                .push("ON CONFLICT (method) DO UPDATE SET paid_at = excluded.paid_at WHERE budgets.paid_at = ? RETURNING 1");
            if self.database.write(book.bind(paid_at)).await?.is_empty() {
                continue;
            }
            self.clock.sleep_until(turn).await;
            // Another call may have been told to back off in the meantime.
            if turn == now || self.balance(account).await?.1 <= self.clock.now() {
                return Ok(());
            }
        }
    }

    pub(super) async fn back_off(&self, account: &str, wait: Duration) -> store::Result<()> {
        let until = self.clock.after(wait);
        let block =
            Sql::new("UPDATE budgets SET blocked_until = ? WHERE method = ? AND blocked_until < ?");
        self.database.write(block.bind(until).bind(account).bind(until)).await.map(drop)
    }

    async fn balance(&self, account: &str) -> store::Result<(i64, i64)> {
        let rows = self
            .database
            .read(
                Sql::new("SELECT paid_at, blocked_until FROM budgets WHERE method = ?")
                    .bind(account),
            )
            .await?;
        rows.first()
            .map_or(Ok((0, 0)), |row| Ok((row.try_get("paid_at")?, row.try_get("blocked_until")?)))
    }
}
