//! The layer that enters a controller's requests, and the server's answers, in the history.

use std::sync::Arc;

use podsim_api::{Call, Reply};
use tower::BoxError;

use super::{CallService, Link};
use crate::{CallRecord, Entry, faults::Site};

pub(super) async fn serve(
    link: Arc<Link>,
    call: Call,
    inner: impl CallService,
) -> Result<Reply, BoxError> {
    let (request, verb) = match &call {
        // A fault has made this call, and not the controller.
        Call::Resource(made) if made.caller.instance == 0 => return inner.answer(call).await,
        Call::Resource(call) => {
            let site = Site::of_call(link.name(), call);
            (site.to_string(), Some(site.verb))
        }
        Call::NonResource(call) => (call.to_string(), None),
    };
    let reply = inner.answer(call).await?;
    let (at, instance, code) = (link.clock.elapsed(), link.id.clone(), reply.code());
    let message = if code < 400 { None } else { reply.message() };
    link.recorder.record(Entry::Request(CallRecord { at, instance, request, verb, code, message }));
    Ok(reply)
}
