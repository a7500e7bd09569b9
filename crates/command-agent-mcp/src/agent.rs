//! The state that tools and pages share.

use std::{sync::Arc, time::Duration};

use service::Settings;
use store::Database;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    config::Config,
    models::Models,
    remote::Remote,
    runner::{Followed, Runner},
    storage::{Changes, Commands, Conversations, Messages},
    turn::{Generator, Turns},
};

const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

/// The server's components, wired together.
pub(crate) struct Agent {
    pub(crate) conversations: Conversations,
    pub(crate) commands: Commands,
    pub(crate) models: Arc<Models>,
    pub(crate) remote: Arc<Remote>,
    pub(crate) turns: Arc<Turns>,
    pub(crate) runner: Arc<Runner>,
    /// Tracks turns and runs, which outlive the requests that start them.
    tasks: TaskTracker,
}

impl Agent {
    pub(crate) fn new(
        database: Database,
        models: Models,
        settings: &Settings,
    ) -> anyhow::Result<Arc<Self>> {
        let config = Config::from_settings(settings)?;
        let models = Arc::new(models);
        let remote = Arc::new(Remote::from_settings(settings)?);
        let tasks = TaskTracker::new();

        let changes = Changes::default();
        let conversations = Conversations::new(database.clone(), changes.clone());
        let commands = Commands::new(database.clone(), changes.clone());
        let turns = Arc::new(Turns {
            conversations: conversations.clone(),
            messages: Messages::new(database, changes),
            models: Arc::clone(&models),
            generator: Generator {
                config,
                models: Arc::clone(&models),
                remote: Arc::clone(&remote),
            },
            tasks: tasks.clone(),
        });
        let runner = Arc::new(Runner {
            commands: commands.clone(),
            remote: Arc::clone(&remote),
            turns: Arc::clone(&turns),
            timeout: config.command_timeout,
            tasks: tasks.clone(),
            followed: Followed::default(),
        });
        Ok(Arc::new(Self { conversations, commands, models, remote, turns, runner, tasks }))
    }

    /// Waits for `stop`, and then gives turns and runs a while to end. A turn that is still going
    /// after that shows as interrupted, and a run as an unknown outcome.
    pub(crate) async fn drain_after(&self, stop: &CancellationToken) {
        stop.cancelled().await;
        self.tasks.close();
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.tasks.wait()).await;
    }
}
