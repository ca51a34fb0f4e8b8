//! Waits for the controllers' first requests. A run that is over before those has tested nothing.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use podsim_kube::duration;
use tokio::time::{Instant, sleep};

use super::Supervised;
use crate::{Failure, FailureKind, World};

// These pass on the controllers' own clock, however fast the cluster's runs.
const LOOK: Duration = Duration::from_millis(20);
const LONGEST_START: Duration = Duration::from_mins(1);
const LULL: Duration = Duration::from_secs(1);
const MOST_LULLS: u32 = 10;
const LEFT: &str = "ended before it made any request";

impl Supervised {
    /// Whether it runs, and has yet to make a request.
    fn is_starting(&self) -> bool {
        let is_running = self.instances.lock().iter().any(|instance| {
            let activity = instance.activity();
            !activity.is_revoked && activity.returned.is_none()
        });
        is_running && !self.shared.has_connected.load(Ordering::Relaxed)
    }

    fn has_left_unheard(&self) -> bool {
        self.instances.lock().last().is_some_and(|instance| instance.activity().returned.is_some())
            && !self.shared.has_connected.load(Ordering::Relaxed)
    }
}

impl World {
    /// Waits until each controller in another process has made a request: for a minute, or for
    /// `patience` on the cluster's clock if that is longer.
    pub async fn await_processes(&self, patience: Duration) -> Result<(), Failure> {
        let (began, since) = (Instant::now(), self.clock().elapsed());
        for process in self.unconnected().iter().filter(|it| it.actor.is_a_process()) {
            let deadline = match process.settings.start_time {
                Some(time) => {
                    since.saturating_add(time.saturating_add(LONGEST_START).max(patience))
                }
                None => since.saturating_add(patience),
            };
            while process.is_starting() {
                if began.elapsed() >= LONGEST_START && self.clock().elapsed() >= deadline {
                    let waited = duration::format(Duration::from_secs(began.elapsed().as_secs()));
                    return Err(self.unheard(process, &format!("made no request in {waited}")));
                }
                sleep(LOOK).await;
            }
            if process.has_left_unheard() {
                return Err(self.unheard(process, LEFT));
            }
        }
        Ok(())
    }

    /// Lets the controllers that have yet to make a request start, and do their first work.
    pub async fn await_first_work(&self) -> Result<(), Failure> {
        if self.unconnected().iter().any(|it| it.is_starting()) {
            self.await_processes(Duration::ZERO).await?;
            for _ in 0..MOST_LULLS {
                let before = self.limits().requests();
                sleep(LULL).await;
                if self.limits().requests() == before {
                    break;
                }
            }
        }
        match self.unconnected().iter().find(|it| it.actor.is_a_process()) {
            Some(process) => Err(self.unheard(process, LEFT)),
            None => Ok(()),
        }
    }

    pub(crate) fn unconnected_names(&self) -> Vec<Arc<str>> {
        self.unconnected().iter().map(|it| Arc::clone(&it.name)).collect()
    }

    fn unconnected(&self) -> Vec<Arc<Supervised>> {
        let all = self.controllers().by_name.lock();
        all.values()
            .filter(|it| !it.shared.has_connected.load(Ordering::Relaxed))
            .cloned()
            .collect()
    }

    fn unheard(&self, process: &Supervised, what: &str) -> Failure {
        let name = &process.name;
        let message = format!("controller {name} {what}, so nothing was tested");
        self.failure(FailureKind::NothingChecked, message).note(
            "it has to take its cluster from the file that KUBECONFIG names, or as a pod would",
        )
    }
}
