//! The layer that counts a controller's requests, and slows down those that spin under a fault.

use std::{
    fmt::Display,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use podsim_api::{Call, Reply, ResourceId};
use tower::BoxError;

use super::{CallService, Link};
use crate::faults::{Site, Verb};

const UNTHROTTLED_REPEATS: u64 = 30;
pub(super) const THROTTLED_TIME: Duration = Duration::from_secs(2);

/// Marks a request that has been repeated many times of late.
#[derive(Clone)]
pub(super) struct Spinning;

pub(super) async fn serve(
    link: Arc<Link>,
    mut call: Call,
    inner: impl CallService,
) -> Result<Reply, BoxError> {
    match &mut call {
        Call::NonResource(call) => {
            count(&link, call, false);
        }
        Call::Resource(call) => {
            let site = Site::of_call(link.name(), call);
            // Many objects may be made from one `generateName`.
            let may_repeat = site.verb == Verb::Create && site.name.ends_with('-');
            let is_spinning = count(&link, &site, may_repeat) > UNTHROTTLED_REPEATS && !may_repeat;
            link.activity().holds_a_lease |=
                site.verb.is_write() && call.target.resource.id == ResourceId::LEASES;
            if is_spinning && let Some(http) = &mut call.http {
                http.extensions_mut().insert(Spinning);
                throttle(&link).await;
            }
        }
    }
    inner.answer(call).await
}

/// Counts a request, and returns how often it has been made of late.
pub(super) fn count(link: &Link, request: &dyn Display, may_repeat: bool) -> u64 {
    let now = link.clock.elapsed();
    let mut activity = link.activity();
    (activity.last_request, activity.has_lost_a_watch) = (now, false);
    drop(activity);
    link.shared.has_connected.store(true, Ordering::Relaxed);
    let request = format!("controller {} asked to {request}", link.name());
    link.limits.count(now, request, may_repeat, || link.recorder.count_objects())
}

/// Slows a repeated request down for as long as a fault lasts.
///
/// Sound controllers spin while their view is stale, say against the garbage collector. That is a
/// hot loop only if it goes on once the fault is over.
async fn throttle(link: &Link) {
    let left = link.injector.busy_until().saturating_sub(link.clock.elapsed());
    if !left.is_zero() {
        link.travel(left.min(THROTTLED_TIME)).await;
    }
}
