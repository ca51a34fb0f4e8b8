//! What the controller asks of the server. An exec, a read and a write that changes nothing leave no
//! trace in the history, so requests are noted on their way.

use podsim_scenario::Simulated;
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{Method, Response, Uri};
use k8s_openapi::jiff::SignedDuration;
use kube::{Client, client::Body};
use podsim_apiserver::ResourceId;
use serde_json::{Value, json};

const PODS: &str = "/api/v1/namespaces/default/pods";

pub type Requests = Arc<Mutex<Vec<Request>>>;

#[derive(Clone, Debug)]
pub struct Request {
    /// Which start of the controller it came from.
    pub instance: usize,
    /// How far the clock of that instance is ahead.
    pub skew: SignedDuration,
    /// The last write before it, or for a list the last that it shows.
    pub revision: u64,
    pub at: Duration,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq)]
pub enum What {
    Exec { pod: String, container: String },
    ExecAnswered { pod: String },
    PodsListed,
    CreatePod(String),
    DeletePod(String),
    Event,
    OtherWrite,
}

impl What {
    fn sent(method: &Method, uri: &Uri, body: &[u8]) -> Option<Self> {
        let below_pods = uri.path().strip_prefix(PODS).map(|path| path.trim_start_matches('/'));
        if let Some(pod) = below_pods.and_then(|path| path.strip_suffix("/exec")) {
            let container = uri.query()?.split('&').find_map(|it| it.strip_prefix("container="));
            return Some(Self::Exec { pod: pod.to_owned(), container: container?.to_owned() });
        }
        match (method, below_pods) {
            (&Method::GET, _) => None,
            (&Method::POST, Some("")) => Some(Self::CreatePod(metadata(body, "name"))),
            (&Method::DELETE, Some(pod)) => Some(Self::DeletePod(pod.to_owned())),
            _ if uri.path().ends_with("/events") => Some(Self::Event),
            _ => Some(Self::OtherWrite),
        }
    }
}

fn metadata(body: &[u8], key: &str) -> String {
    let object: Value = serde_json::from_slice(body).unwrap();
    object["metadata"][key].as_str().unwrap().to_owned()
}

pub fn noting(
    client: Client,
    world: Simulated,
    instance: usize,
    skew: SignedDuration,
    requests: Requests,
) -> Client {
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let (client, world, requests) = (client.clone(), world.clone(), Arc::clone(&requests));
        async move {
            let note_at = |revision, what| {
                let at = world.clock().elapsed();
                requests.lock().unwrap().push(Request { instance, skew, revision, at, what });
            };
            let note = |what| note_at(world.server().revision(), what);
            let (parts, body) = request.into_parts();
            let body = body.collect_bytes().await?;
            let request = http::Request::from_parts(parts, Body::from(body.clone()));
            let is_list = request.method() == Method::GET && request.uri().path() == PODS;
            let sent = What::sent(request.method(), request.uri(), &body);
            sent.iter().cloned().for_each(note);
            let response = match sent {
                Some(What::Event) => {
                    send_event(&client, &world, &metadata(&body, "name"), request).await
                }
                _ => client.send(request).await,
            };
            if let Some(What::Exec { pod, .. }) = sent {
                note(What::ExecAnswered { pod });
            } else if is_list && response.as_ref().is_ok_and(|it| it.status().is_success()) {
                // The answer may be slow, and the server further on by now.
                let (parts, list) = response?.into_parts();
                let list = list.collect_bytes().await?;
                note_at(metadata(&list, "resourceVersion").parse().unwrap(), What::PodsListed);
                return Ok(Response::from_parts(parts, list.into()));
            }
            response
        }
    });
    Client::new(service, "default")
}

/// An Event that exists is refused here. The server would draw a uid for it first, and all later
/// uids would then differ from those of the run's twin.
async fn send_event(
    client: &Client,
    world: &Simulated,
    name: &str,
    request: http::Request<Body>,
) -> kube::Result<Response<Body>> {
    if world.server().get(&ResourceId::EVENTS, "default", name).is_none() {
        return client.send(request).await;
    }
    let status = json!({"status": "Failure", "code": 409, "reason": "AlreadyExists"});
    Ok(Response::builder().status(409).body(status.to_string().into_bytes().into()).unwrap())
}
