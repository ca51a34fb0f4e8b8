//! What an instance knows of its surroundings, and how it tells the run of itself.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use podsim_api::ServiceAccount;
use podsim_kube::{Clock, jiff::SignedDuration};
use podsim_story::PodSettings;
use tokio::sync::Notify;

use super::pause::Pause;
use crate::{
    FailureKind, Io, World,
    logs::{self, CodeOwner},
};

/// The pod of one instance of an [`Actor`](super::Actor).
#[derive(Clone)]
pub struct Pod {
    /// Its name, which stays when the instance crashes and starts again.
    pub name: String,
    /// Its controller's settings.
    pub settings: Arc<PodSettings>,
    /// The service account, if RBAC applies to it.
    pub account: Option<Arc<ServiceAccount>>,
    /// Decides all that this instance leaves to chance.
    pub seed: u64,
    /// How far its calendar is ahead of the run's.
    pub skew: SignedDuration,
    pub(super) pause: Arc<Pause>,
    pub(super) owner: CodeOwner,
    pub(super) terminating: Arc<Notify>,
    pub(super) world: World,
}

impl Pod {
    /// That of its service account, or else the run's default.
    pub fn namespace(&self) -> &str {
        self.account.as_ref().map_or(self.world.namespace(), |account| &account.namespace)
    }

    /// The run's clock.
    pub fn clock(&self) -> &Clock {
        self.world.clock()
    }

    /// Whether the instance may use the real network.
    pub fn has_network(&self) -> bool {
        self.world.controllers().io == Io::Network
    }

    /// For how much real time the instance may work without waiting.
    pub fn stall_budget(&self) -> Duration {
        self.world.controllers().stall
    }

    /// The folder that all instances of the run share. The first to ask has it made, and what
    /// `make` returns is dropped when the run ends.
    pub fn run_folder<F: AsRef<Path> + Send + 'static, E>(
        &self,
        make: impl FnOnce() -> Result<F, E>,
    ) -> Result<PathBuf, E> {
        let mut slot = self.world.controllers().folder.lock();
        if let Some((path, _)) = &*slot {
            return Ok(path.clone());
        }
        let folder = make()?;
        Ok(slot.insert((folder.as_ref().to_owned(), Box::new(folder))).0.clone())
    }

    /// Completes when a fault makes the instance stand still, or has done so since the last call.
    pub async fn paused(&self) {
        self.pause.began.notified().await;
    }

    /// Completes as soon as the instance may run.
    pub async fn unpaused(&self) {
        Arc::clone(&self.pause).around(async {}).await;
    }

    /// Completes once, when the instance is asked to stop.
    pub async fn terminating(&self) {
        self.terminating.notified().await;
    }

    /// Adds a line of the instance's output to the run's logs. Call it on the run's thread.
    pub fn print(&self, line: String) {
        logs::record_output(&self.owner, line);
    }

    /// Keeps the run from counting as blocked, while the instance works and its clock stands still.
    pub fn note_work(&self) {
        self.world.limits().note_progress();
    }

    /// Says what the instance `did`, in a warning.
    pub fn warn(&self, did: &str) {
        self.world.warn(format!("{} {did}", self.owner));
    }

    /// Says what the instance `did`, if the run fails.
    pub fn note(&self, did: &str) {
        self.world.controllers().notes.lock().insert(format!("{} {did}", self.owner));
    }

    /// Says why the seed may not decide the run.
    pub fn may_not_repeat(&self, cause: &str) {
        self.world.controllers().chance.lock().insert(cause.to_owned());
    }

    /// Ends the run, which says nothing of the controller.
    pub fn cannot_run(&self, cause: &str, way_out: &str) {
        let message = format!("podsim cannot run {} on virtual time: {cause}", self.owner);
        self.world.fail(self.world.failure(FailureKind::CannotRun, message).note(way_out));
    }
}
