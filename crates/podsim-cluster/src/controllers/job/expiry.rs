//! Deletes a finished Job, and its pods, after `ttlSecondsAfterFinished`.

use podsim_apiserver::{Propagation, ResourceId};

use crate::{
    controllers::common::{Controller, Owners, Synced, Turn},
    frame::{Context, Observed, time},
};

#[derive(Default)]
pub(crate) struct Expiry;

impl Controller for Expiry {
    const RESOURCE: ResourceId = ResourceId::JOBS;
    const KIND: &str = "Job";
    const NAME: &str = "ttl-after-finished-controller";

    fn observe(&mut self, _: &Observed, _: &mut Owners, _: &Context) {}

    async fn sync(&mut self, turn: &mut Turn<'_>) -> Synced {
        let job = super::decode(turn.owner);
        let ttl = job.spec.as_ref().and_then(|spec| spec.ttl_seconds_after_finished);
        let finished = super::ending(&job).and_then(|ending| ending.last_transition_time.as_ref());
        let (Some(ttl), Some(finished), false) = (ttl, finished, turn.is_ending()) else {
            return Ok(());
        };
        let expiry = time::after_secs(finished.0, ttl.into());
        if expiry > turn.now {
            turn.wake_at(expiry);
            return Ok(());
        }
        Ok(turn.cx.delete(turn.owner, Some(Propagation::Foreground)).await?)
    }
}
