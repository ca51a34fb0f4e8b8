//! A controller's request on its way to the server and back.

use std::{collections::BTreeSet, fmt::Display, future::pending, io, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, StatusCode, request::Parts};
use http_body_util::{BodyExt, Full};
use podsim_apiserver::{
    self as apiserver, ApiError, ApiServer, ResourceId, Response, Route, Subresource,
};
use serde::Deserialize;
use tower::{BoxError, ServiceExt};

use super::{conflict, watch};
use crate::{
    controllers::Instance,
    faults::{Effect, Occasion, RequestEffect, Site, Verb},
};

/// Every request takes this long, or a hot loop would stop the clock.
pub(super) const TRAVEL_TIME: Duration = Duration::from_millis(1);
const UNTHROTTLED_REPEATS: u64 = 30;
const THROTTLED_TIME: Duration = Duration::from_secs(2);
/// Answers that no correct controller gets in its ordinary work.
const MISTAKES: [u16; 4] = [400, 403, 415, 422];
/// A write may miss an object that has just gone, but not this often.
const STUBBORN_MISSES: u32 = 3;
const INJECTED: &str = "a fault that podsim injected";

pub(super) async fn serve<B>(
    instance: Arc<Instance>,
    request: Request<B>,
) -> Result<Response, BoxError>
where
    B: http_body::Body<Data = Bytes>,
    B::Error: Into<BoxError>,
{
    let (parts, body) = request.into_parts();
    let body = body.collect().await.map_err(Into::into)?.to_bytes();
    travel(&instance, TRAVEL_TIME).await;
    let Some(call) = instance.server.describe(&parts.method, &parts.uri) else {
        let request = format!("{} {}", parts.method, parts.uri.path());
        count(&instance, &request, false);
        let response = forward(&instance, instance.server.clone(), parts, body).await;
        // Most often a CustomResourceDefinition is missing.
        return Ok(noting_mistakes(&instance, &request, response, &[404, 405, 501]).await);
    };
    let json = apiserver::protobuf_to_json(&body).unwrap_or_else(|| body.clone());
    let name = name_of(&call, &json);
    let site = site(&instance, &call, &name, &json);
    // Many objects may be made from one `generateName`.
    let may_repeat = site.verb == Verb::Create && name.ends_with('-');
    let is_spinning = count(&instance, &site, may_repeat) > UNTHROTTLED_REPEATS && !may_repeat;
    if is_spinning {
        throttle(&instance).await;
    }
    instance.activity().holds_a_lease |=
        site.verb.is_write() && call.resource.id == ResourceId::LEASES;

    let effect = instance.strike(&site).and_then(of_request);
    match effect {
        Some(RequestEffect::Error(409)) if site.has_precondition() => {
            // Each conflict brings an event, and with it the next attempt.
            if is_spinning {
                travel(&instance, THROTTLED_TIME).await;
            }
            for write in conflict::rival_writes(&call, &parts) {
                let (parts, body) = write.into_parts();
                forward(&instance, instance.world.server().named("fault"), parts, body).await;
            }
        }
        Some(RequestEffect::Error(code)) => return Ok(refusal(code, &call, &name).into_response()),
        Some(RequestEffect::Latency(delay)) => travel(&instance, delay).await,
        Some(RequestEffect::SecondInstance(overlap)) => instance.overlap(overlap),
        Some(RequestEffect::CrashBefore { down }) => {
            instance.crash(down);
            return pending().await;
        }
        _ => {}
    }
    let response = forward(&instance, view(&instance, &site, &call, &parts), parts, body).await;
    let mistakes: &[u16] =
        if keeps_missing(&instance, &site, &response) { &[404] } else { &MISTAKES };
    let response = noting_mistakes(&instance, &site, response, mistakes).await;
    match effect {
        Some(RequestEffect::CrashAfter { down }) => {
            instance.crash(down);
            pending().await
        }
        Some(RequestEffect::LostAnswer { timeout: true }) => {
            Ok(refusal(504, &call, &name).into_response())
        }
        Some(RequestEffect::LostAnswer { timeout: false }) => {
            Err(io::Error::new(io::ErrorKind::ConnectionReset, "connection reset by peer").into())
        }
        _ if site.verb == Verb::Watch && response.status() == StatusCode::OK => Ok(response
            .map(|body| watch::relay(Arc::clone(&instance), Arc::clone(&call.resource), body))),
        _ => Ok(response),
    }
}

pub(super) fn of_request(effect: Effect) -> Option<RequestEffect> {
    if let Effect::Request(effect) = effect { Some(effect) } else { None }
}

/// Takes `time`. The request of a controller that has crashed by then never arrives.
pub(super) async fn travel(instance: &Instance, time: Duration) {
    instance.world.clock().sleep(time).await;
    if instance.is_revoked() {
        pending::<()>().await;
    }
}

/// Slows a repeated request down for as long as a fault lasts.
///
/// Sound controllers spin while their view is stale, say against the garbage collector. That is a
/// hot loop only if it goes on once the fault is over.
async fn throttle(instance: &Instance) {
    let world = &instance.world;
    let left = world.injector().busy_until().saturating_sub(world.clock().elapsed());
    if !left.is_zero() {
        travel(instance, left.min(THROTTLED_TIME)).await;
    }
}

async fn forward(instance: &Instance, server: ApiServer, parts: Parts, body: Bytes) -> Response {
    if let Some(upstream) = instance.world.upstream().get() {
        return upstream(Request::from_parts(parts, body)).await;
    }
    let before = instance.is_outgoing().then(|| instance.server.revision());
    let Ok(response) = server.oneshot(Request::from_parts(parts, Full::new(body))).await;
    if let Some(before) = before {
        let written = before + 1..=instance.server.revision();
        instance.world.controllers().outgoing_writes.lock().extend(written);
    }
    response
}

fn keeps_missing(instance: &Instance, site: &Site<'_>, response: &Response) -> bool {
    let needs_its_target = matches!(site.verb, Verb::Create | Verb::Update | Verb::Patch);
    if !needs_its_target || response.status() != StatusCode::NOT_FOUND {
        return false;
    }
    let mut activity = instance.activity();
    let misses = activity.misses.entry(site.to_string()).or_default();
    *misses += 1;
    *misses >= STUBBORN_MISSES
}

/// Keeps an answer with one of these `codes` for the failure that it may lead to.
async fn noting_mistakes(
    instance: &Instance,
    request: &(dyn Display + Sync),
    response: Response,
    codes: &[u16],
) -> Response {
    let code = response.status().as_u16();
    if !codes.contains(&code) {
        return response;
    }
    let (parts, body) = response.into_parts();
    let Ok(body) = body.collect().await.map(|body| body.to_bytes());
    let status = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
    let message = status["message"].as_str().unwrap_or("no such path; is its CRD applied?");
    instance.world.referee().note_refusal(asking(instance, request), format!("{code}: {message}"));
    Response::from_parts(parts, Full::new(body).boxed_unsync())
}

fn asking(instance: &Instance, request: &dyn Display) -> String {
    format!("controller {} asked to {request}", instance.name())
}

pub(super) fn count(instance: &Instance, request: &dyn Display, may_repeat: bool) -> u64 {
    let (world, now) = (&instance.world, instance.world.clock().elapsed());
    instance.note_request(now);
    world.referee().count(now, asking(instance, request), may_repeat, || objects_in(world.server()))
}

fn objects_in(server: &ApiServer) -> u64 {
    let kinds: BTreeSet<_> = server.kinds().iter().map(|it| it.stored_as.clone()).collect();
    let counted = kinds.iter().filter(|kind| **kind != ResourceId::EVENTS);
    counted.map(|kind| server.list(kind, None).len() as u64).sum()
}

/// A create has its name in the body, or only the start of one.
fn name_of(call: &Route, body: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Object {
        metadata: Names,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Names {
        name: Option<String>,
        generate_name: Option<String>,
    }
    if call.verb != apiserver::Verb::Create || !call.name.is_empty() {
        return call.name.clone();
    }
    let names = serde_json::from_slice::<Object>(body).ok().map(|object| object.metadata);
    names.and_then(|names| names.name.or(names.generate_name)).unwrap_or_default()
}

fn site<'a>(instance: &'a Instance, call: &'a Route, name: &'a str, body: &[u8]) -> Site<'a> {
    let verb = match call.verb {
        // A WebSocket starts with a GET.
        _ if call.subresource == Some(Subresource::Exec) => Verb::Create,
        apiserver::Verb::Get => Verb::Get,
        apiserver::Verb::List => Verb::List,
        apiserver::Verb::Watch => Verb::Watch,
        apiserver::Verb::Create => Verb::Create,
        apiserver::Verb::Update => Verb::Update,
        apiserver::Verb::Patch => Verb::Patch,
        apiserver::Verb::Delete | apiserver::Verb::DeleteCollection => Verb::Delete,
    };
    let can_conflict =
        instance.world.injector().is_armed() && conflict::has_precondition(call, body);
    Site {
        occasion: Occasion::Request { can_conflict },
        controller: instance.name(),
        verb,
        resource: Some(&call.resource),
        subresource: call.subresource.map_or("", Subresource::name),
        name,
    }
}

/// The server that answers: one that lags, if the read allows that and a fault asks for it.
fn view(instance: &Instance, site: &Site<'_>, call: &Route, parts: &Parts) -> ApiServer {
    let mut query = parts.uri.query().unwrap_or_default().split('&');
    if site.verb.is_write() || !query.any(|pair| pair == "resourceVersion=0") {
        return instance.server.clone();
    }
    let world = &instance.world;
    world.history().catch_up();
    let resource = &call.resource.stored_as;
    let writes = world.recent_writes().lock().count(resource);
    let site = Site { occasion: Occasion::StaleableRead { writes }, ..*site };
    if let Some(effect @ Effect::StaleRead(staleness)) = instance.strike(&site)
        && let Some(revision) =
            world.recent_writes().lock().revision(resource, staleness, world.clock().now())
    {
        let caught_up = world.clock().elapsed() + effect.lasts();
        instance.activity().stale_views.insert(resource.clone(), (revision, caught_up));
        return instance.server.as_of(revision);
    }
    instance.server.clone()
}

/// What a real server says with this code.
fn refusal(code: u16, call: &Route, name: &str) -> ApiError {
    let resource = &call.resource.id;
    match code {
        400 => ApiError::bad_request(INJECTED),
        401 => ApiError::new(code, "Unauthorized", "Unauthorized"),
        403 => ApiError::forbidden(resource, name, INJECTED),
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
    }
}
