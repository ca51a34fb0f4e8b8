//! A real cluster as the backend of a run.

use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, future::BoxFuture};
use http::Method;
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use parking_lot::Mutex;
use podsim_apiserver::{Answer, Call, Caller, Changes, Kinds, Reply, ResourceCall, ResourceId};
use podsim_cluster::behavior::ProbeKind;
use podsim_kube::Clock;
use podsim_scenario::STEP_WRITER;
use podsim_sim::{Backend, Intervention, Process};
use tokio::runtime::Handle;
use tower::BoxError;

use crate::cluster::{Cluster, NodeAct};
use crate::feed::Feed;
use crate::proxy::{self, ClusterProxy};

pub struct RealCluster {
    pub proxy: Arc<ClusterProxy>,
    pub feed: Arc<Feed>,
    pub cluster: Arc<Cluster>,
    pub clock: Clock,
    pub has_controllers: bool,
    /// The runtime that speaks to Docker.
    pub home: Handle,
    /// When the controllers under test last wrote more than an Event or a Lease.
    pub last_write: Mutex<Option<Timestamp>>,
}

impl RealCluster {
    async fn serve_controller(&self, call: Box<ResourceCall>) -> Reply {
        let is_bookkeeping =
            [ResourceId::EVENTS, ResourceId::LEASES].contains(&call.target.resource.stored_as);
        let is_work = is_write(&call) && !is_bookkeeping;
        self.feed.await_end_of_steps().await;
        let mut reply = Arc::clone(&self.proxy).serve(Call::Resource(call)).await;
        if is_work && (200..300).contains(&reply.code()) {
            *self.last_write.lock() = Some(self.clock.now());
        }
        if let Ok(Answer::Watch(events)) = reply.result {
            let feed = Arc::clone(&self.feed);
            let hold = move |event| {
                let feed = Arc::clone(&feed);
                async move {
                    feed.await_end_of_steps().await;
                    event
                }
            };
            reply.result = Ok(Answer::Watch(events.then(hold).boxed()));
        }
        reply
    }

    async fn on_node(&self, node: &str, act: NodeAct) -> Result<(), BoxError> {
        if !self.proxy.scope.owns_nodes {
            return Err("a live run changes only the nodes that it made".into());
        }
        let (cluster, node) = (Arc::clone(&self.cluster), node.to_owned());
        Ok(self.home.spawn(async move { cluster.act_on(&node, act).await }).await??)
    }

    /// Has the script in a container do something.
    async fn tell(&self, process: Process<'_>, verb: &str) -> Result<(), BoxError> {
        let pods =
            kube::Api::<Pod>::namespaced(self.proxy.upstream.clone(), &self.proxy.scope.namespace);
        let container = process.container.map(str::to_owned);
        let params = kube::api::AttachParams { container, ..Default::default() };
        let failed = |cause: &dyn std::fmt::Display| {
            format!("pod/{} must exist and the container must be running: {cause}", process.pod)
        };
        let mut exec = pods
            .exec(process.pod, proxy::command(verb), &params)
            .await
            .map_err(|it| failed(&it))?;
        match futures::future::OptionFuture::from(exec.take_status()).await.flatten() {
            // A container that is killed takes the command with it.
            Some(status) if status.reason.as_deref() == Some("InternalError") => {
                Err(failed(&status.message.unwrap_or_default()).into())
            }
            _ => Ok(()),
        }
    }
}

impl Backend for RealCluster {
    fn kinds(&self) -> Kinds {
        self.proxy.kinds()
    }

    fn decode(&self, caller: &Caller, request: http::Request<Bytes>) -> Call {
        podsim_apiserver::decode(&self.kinds(), caller, request)
    }

    fn call(self: Arc<Self>, call: Call) -> BoxFuture<'static, Reply> {
        Box::pin(async move {
            match call {
                Call::Resource(call) if &*call.caller.name != STEP_WRITER => {
                    self.serve_controller(call).await
                }
                Call::Resource(call) if is_write(&call) => self.feed.serve_write(call).await,
                read => Arc::clone(&self.proxy).serve(read).await,
            }
        })
    }

    fn subscribe(&self) -> Changes {
        self.feed.subscribe()
    }

    fn intervene<'a>(&'a self, action: Intervention<'a>) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            match action {
                Intervention::StopNode(node) => self.on_node(node, NodeAct::Stop).await,
                Intervention::StartNode(node) => self.on_node(node, NodeAct::Start).await,
                Intervention::AddNode(node) => self.on_node(&node.name, NodeAct::Add).await,
                Intervention::RemoveNode(node) => self.on_node(node, NodeAct::Remove).await,
                Intervention::Kill(process) => self.tell(process, "kill").await,
                Intervention::SetProbe { process, probe, passing } => {
                    let probe = match probe {
                        ProbeKind::Startup => "startup",
                        ProbeKind::Readiness => "readiness",
                        ProbeKind::Liveness => "liveness",
                    };
                    let outcome = if passing { "pass" } else { "fail" };
                    self.tell(process, &format!("{outcome}-{probe}")).await
                }
            }
        })
    }

    fn await_reactions(&self) -> BoxFuture<'_, ()> {
        async {
            // A pause in a row of steps would let the controllers under test in.
            if !(self.has_controllers && self.feed.is_amid_steps()) {
                self.feed.await_lull().await;
            }
        }
        .boxed()
    }
}

fn is_write(call: &ResourceCall) -> bool {
    call.http.as_ref().is_none_or(|request| request.method() != Method::GET)
}
