//! What the controller asks of the server. An exec, a read and a write that changes nothing leave no
//! trace in the history, so requests are noted on their way.

use podsim_scenario::Simulated;
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use http::{Method, Response, Uri};
use kube::{Client, client::Body};
use podsim_apiserver::ResourceId;
use serde_json::{Value, json};

const PODS: &str = "/api/v1/namespaces/default/pods";

pub type Requests = Arc<Mutex<Vec<Request>>>;

#[derive(Clone, Debug)]
pub struct Request {
    /// Which start of the controller it came from.
    pub instance: usize,
    /// The last write before it.
    pub revision: u64,
    pub at: Duration,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq)]
pub enum What {
    Exec { pod: String, container: String },
    ExecAnswered { pod: String },
    PodsListed,
    CreatePod,
    DeletePod(String),
    Event,
    OtherWrite,
}

impl What {
    fn sent(method: &Method, uri: &Uri) -> Option<Self> {
        let below_pods = uri.path().strip_prefix(PODS).map(|path| path.trim_start_matches('/'));
        if let Some(pod) = below_pods.and_then(|path| path.strip_suffix("/exec")) {
            let container = uri.query()?.split('&').find_map(|it| it.strip_prefix("container="));
            return Some(Self::Exec { pod: pod.to_owned(), container: container?.to_owned() });
        }
        match (method, below_pods) {
            (&Method::GET, _) => None,
            (&Method::POST, Some("")) => Some(Self::CreatePod),
            (&Method::DELETE, Some(pod)) => Some(Self::DeletePod(pod.to_owned())),
            _ if uri.path().ends_with("/events") => Some(Self::Event),
            _ => Some(Self::OtherWrite),
        }
    }
}

pub fn noting(client: Client, world: Simulated, instance: usize, requests: Requests) -> Client {
    let service = tower::service_fn(move |request: http::Request<Body>| {
        let (client, world, requests) = (client.clone(), world.clone(), Arc::clone(&requests));
        async move {
            let note = |what| {
                let (revision, at) = (world.server().revision(), world.clock().elapsed());
                requests.lock().unwrap().push(Request { instance, revision, at, what });
            };
            let is_list = request.method() == Method::GET && request.uri().path() == PODS;
            let sent = What::sent(request.method(), request.uri());
            sent.iter().cloned().for_each(note);
            let response = match sent {
                Some(What::Event) => send_event(&client, &world, request).await,
                _ => client.send(request).await,
            };
            if let Some(What::Exec { pod, .. }) = sent {
                note(What::ExecAnswered { pod });
            } else if is_list && response.as_ref().is_ok_and(|it| it.status().is_success()) {
                note(What::PodsListed);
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
    request: http::Request<Body>,
) -> kube::Result<Response<Body>> {
    let (parts, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let event: Value = serde_json::from_slice(&body).unwrap();
    let name = event["metadata"]["name"].as_str().unwrap();
    if world.server().get(&ResourceId::EVENTS, "default", name).is_none() {
        return client.send(http::Request::from_parts(parts, body.into())).await;
    }
    let status = json!({"status": "Failure", "code": 409, "reason": "AlreadyExists"});
    Ok(Response::builder().status(409).body(status.to_string().into_bytes().into()).unwrap())
}
