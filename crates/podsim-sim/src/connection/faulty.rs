//! The layer in which faults strike a controller's requests.

use std::{future::pending, io, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use podsim_api::{Answer, ApiError, Call, Caller, Op, Reply, ResourceCall, ResourceId, Target};
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tower::BoxError;

use super::{
    CallService, Link,
    budget::{Spinning, THROTTLED_TIME},
    watch,
};
use crate::faults::{AFTER_A_PAUSE, Effect, Occasion, RequestEffect, Site, Verb};

const INJECTED: &str = "a fault that podsim injected";
const CONFLICT_KEY: &str = "podsim.dev/conflict";

/// How a fault kept a sender from the true answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Interference {
    /// The request never arrived, and was refused with this status code.
    #[error("it answered {0}")]
    Refused(u16),
    /// The request arrived.
    #[error("its answer was lost")]
    LostAnswer {
        /// The status code that the sender gets, unless the connection breaks.
        code: Option<u16>,
    },
}

pub(super) async fn serve(
    link: Arc<Link>,
    call: Call,
    inner: impl CallService,
) -> Result<Reply, BoxError> {
    if link.outages.is_down(link.clock.elapsed()) {
        link.activity().has_met_a_fault = true;
        return Err(io::Error::new(io::ErrorKind::ConnectionRefused, "connection refused").into());
    }
    let Call::Resource(mut call) = call else { return inner.answer(call).await };
    let (mut effect, message) = strike(&link, &Site::of_call(link.name(), &call)).unzip();
    if effect == Some(RequestEffect::Error(409)) && call.precondition().is_some() {
        effect = None;
        // Each conflict brings an event, and with it the next attempt.
        if call.http.as_ref().is_some_and(|http| http.extensions().get::<Spinning>().is_some()) {
            link.travel(THROTTLED_TIME).await;
        }
        for write in rival_writes(&call.target) {
            inner.answer(write).await?;
        }
    }
    match effect {
        Some(RequestEffect::Latency { delay, is_cancellable: false })
            if matches!(call.op, Op::Write(..)) =>
        {
            let reply = land_later(&link, delay, call, inner).await;
            link.travel(Duration::ZERO).await;
            return reply?;
        }
        Some(RequestEffect::LateWrite { delay, client_crashes }) => {
            land_later(&link, delay, call, inner);
            if client_crashes {
                link.crash(Duration::ZERO);
                pending::<()>().await;
            }
            return Err(connection_reset());
        }
        _ => {}
    }
    let (resource, name) = (Arc::clone(&call.target.resource), call.object_name().to_owned());
    let send = async {
        if resumes_a_cut_watch(&link, &call) {
            return Ok(Ok(Answer::Watch(stream::iter([watch::expired()]).boxed())).into());
        }
        call.caller.as_of = stale_revision(&link, &call);
        inner.answer(Call::Resource(call)).await
    };
    let code = match send_under(&link, effect, send).await {
        Ok(reply) => {
            let mut reply = reply?;
            if let Ok(Answer::Watch(events)) = reply.result {
                reply.result = Ok(Answer::Watch(watch::relay(link, resource, events)));
            }
            return Ok(reply);
        }
        Err(Interference::Refused(code) | Interference::LostAnswer { code: Some(code) }) => code,
        Err(Interference::LostAnswer { code: None }) => return Err(connection_reset()),
    };
    Ok(Err(refusal(code, message.flatten(), &resource.id, &name)).into())
}

fn connection_reset() -> BoxError {
    io::Error::new(io::ErrorKind::ConnectionReset, "connection reset by peer").into()
}

/// Makes a write after `delay`, whatever has become of its client by then.
fn land_later(
    link: &Link,
    delay: Duration,
    call: Box<ResourceCall>,
    inner: impl CallService,
) -> JoinHandle<Result<Reply, BoxError>> {
    let (clock, arrival) = (link.clock.clone(), link.clock.elapsed().saturating_add(delay));
    link.runtime.spawn(async move {
        clock.sleep(arrival.saturating_sub(clock.elapsed())).await;
        inner.answer(Call::Resource(call)).await
    })
}

/// A server that has restarted knows nothing from before, so the watcher has to list again.
fn resumes_a_cut_watch(link: &Link, call: &ResourceCall) -> bool {
    let was_cut = || link.activity().cut_watches.remove(&call.target.resource.stored_as);
    match &call.op {
        Op::Watch(options) => was_cut() && options.resource_version > Some(0),
        Op::List(_) => {
            was_cut();
            false
        }
        _ => false,
    }
}

/// To the faults, each message creates an object of the kind `sink`. The first fault that strikes
/// one of the messages strikes the whole batch.
pub(super) async fn send_outbound<T>(
    link: &Link,
    names: &[String],
    deliver: impl Future<Output = T>,
) -> Result<T, Interference> {
    let effect = names.iter().find_map(|name| {
        let (occasion, verb) = (Occasion::Message, Verb::Create);
        let controller = link.name();
        strike(link, &Site { occasion, controller, verb, resource: None, subresource: "", name })
    });
    send_under(link, effect.map(|(effect, _)| effect), deliver).await
}

/// The effect of the fault that strikes, and its message.
fn strike(link: &Link, site: &Site<'_>) -> Option<(RequestEffect, Option<String>)> {
    let fault = link.strike(site)?;
    let Effect::Request(effect) = fault.effect else { return None };
    Some((effect, fault.message))
}

async fn send_under<T>(
    link: &Link,
    effect: Option<RequestEffect>,
    send: impl Future<Output = T>,
) -> Result<T, Interference> {
    match effect {
        None => Ok(send.await),
        Some(RequestEffect::Error(code)) => Err(Interference::Refused(code)),
        Some(RequestEffect::Latency { delay, .. } | RequestEffect::LateWrite { delay, .. }) => {
            link.travel(delay).await;
            Ok(send.await)
        }
        Some(RequestEffect::LostAnswer(code)) => {
            send.await;
            Err(Interference::LostAnswer { code })
        }
        Some(RequestEffect::SlowAnswer(delay)) => {
            let answer = send.await;
            link.travel(delay).await;
            Ok(answer)
        }
        Some(RequestEffect::ServerRestart(down)) => {
            link.outages.begin(link.clock.elapsed().saturating_add(down));
            Err(Interference::LostAnswer { code: None })
        }
        Some(RequestEffect::Pause { time, is_replaced }) => {
            link.pause(time);
            if is_replaced {
                link.overlap(time.saturating_add(AFTER_A_PAUSE));
            }
            link.travel(time).await;
            Ok(send.await)
        }
        Some(RequestEffect::SecondInstance(overlap)) => {
            link.overlap(overlap);
            Ok(send.await)
        }
        Some(RequestEffect::CrashBefore { down }) => {
            link.crash(down);
            pending().await
        }
        Some(RequestEffect::CrashAfter { down }) => {
            send.await;
            link.crash(down);
            pending().await
        }
    }
}

/// A server answers 409 only if the stored version differs from the one that a request names. So
/// another writer sets an annotation on the target and takes it off again, and the server refuses
/// by itself.
fn rival_writes(target: &Target) -> [Call; 2] {
    // A Deployment's annotations count towards its generation.
    let is_deployment = target.resource.stored_as == ResourceId::DEPLOYMENTS;
    let field = if is_deployment { "labels" } else { "annotations" };
    [json!("true"), Value::Null].map(|value| {
        let patch = json!({"metadata": {field: {CONFLICT_KEY: value}}});
        let object = Target { subresource: None, ..target.clone() };
        Call::merge_patch(Caller::named("fault"), object, patch)
    })
}

/// The revision at which the server lags, if the read allows that and a fault asks for it.
fn stale_revision(link: &Link, call: &ResourceCall) -> Option<u64> {
    if !call.accepts_any_version() {
        return None;
    }
    let (owner, resource) = (link.owner.upgrade()?, &call.target.resource.stored_as);
    let writes = owner.recent_writes().count(resource);
    let site =
        Site { occasion: Occasion::StaleableRead { writes }, ..Site::of_call(link.name(), call) };
    let effect @ Effect::StaleRead(staleness) = link.strike(&site)?.effect else { return None };
    let revision = owner.recent_writes().revision(resource, staleness, link.clock.now())?;
    let caught_up = link.clock.elapsed() + effect.lasts();
    link.activity().stale_views.insert(resource.clone(), (revision, caught_up));
    Some(revision)
}

/// What a real server says with this code. A 403 puts what is forbidden before its `message`.
fn refusal(code: u16, message: Option<String>, resource: &ResourceId, name: &str) -> ApiError {
    let error = match code {
        400 => ApiError::bad_request(INJECTED),
        401 => ApiError::new(code, "Unauthorized", "Unauthorized"),
        403 => return ApiError::forbidden(resource, name, message.as_deref().unwrap_or(INJECTED)),
        404 => ApiError::not_found(resource, name),
        409 => ApiError::modified(resource, name),
        410 => ApiError::new(code, "Expired", "too old resource version"),
        422 => ApiError::new(code, "Invalid", INJECTED),
        429 => ApiError::new(code, "TooManyRequests", "Too many requests, please try again later.")
            .retry_after(1),
        500 => ApiError::internal(INJECTED),
        503 => ApiError::new(
            code,
            "ServiceUnavailable",
            "the server is currently unable to handle the request",
        ),
        504 => ApiError::new(
            code,
            "Timeout",
            "Timeout: request did not complete within the allotted timeout",
        ),
        _ => ApiError::new(code, "", INJECTED),
    };
    ApiError { message: message.unwrap_or(error.message), ..error }
}
