//! The way to the API server, as a tower service.
//!
//! A controller's request takes [`TRAVEL_TIME`], is parsed once, and then passes the layers that
//! [`Connection::of_a_controller`] lists.

mod budget;
mod faulty;
mod layer;
mod link;
mod outage;
mod recorded;
#[cfg(test)]
mod tests;
mod watch;

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{Request, Response};
use kube::{Client, client::retry::RetryPolicy};
use podsim_api::{Call, Caller, Codec, Op, Reply};
use podsim_kube::Clock;
use tower::{
    BoxError, Service, ServiceBuilder, ServiceExt, retry::Retry, util::BoxCloneSyncService,
};

pub use self::faulty::Interference;
use self::layer::{CallService, layer};
pub(crate) use self::{
    link::{Activity, Link, Owner, SharedByInstances},
    outage::Outages,
};
use crate::{World, faults::Site};

/// Every request takes this long, or a hot loop would stop the clock.
const TRAVEL_TIME: Duration = Duration::from_millis(1);

/// The body of an answer.
pub type ConnectionBody = podsim_api::Body;

/// The tower service behind a client: HTTP requests go in, and the API server's answers come out.
///
/// It takes any request body, so it also serves a client of another version of `kube`, or a hyper
/// server on a socket. An error stands for a broken connection. It does not retry.
#[derive(Clone)]
pub struct Connection {
    namespace: Arc<str>,
    service: Codec<BoxCloneSyncService<Call, Reply, BoxError>>,
    /// None unless the connection is a controller's.
    link: Option<Arc<Link>>,
}

impl Connection {
    pub(crate) fn of_a_controller(world: &World, caller: Caller, link: &Arc<Link>) -> Self {
        let service = ServiceBuilder::new()
            .layer(layer(link, budget::serve))
            .layer(layer(link, faulty::serve))
            .layer(layer(link, recorded::serve))
            .service(backend_of(world));
        Self { link: Some(Arc::clone(link)), ..Self::new(world, caller, service) }
    }

    pub(crate) fn of_the_test(world: &World) -> Self {
        let (limits, clock) = (Arc::clone(world.limits()), world.clock().clone());
        let injector = Arc::clone(world.injector());
        let service = backend_of(world).map_request(move |call| {
            limits.count_test_request(clock.elapsed());
            if let Call::Resource(call) = &call
                && matches!(call.op, Op::Write(..))
            {
                injector.begin_step(|| format!("the test's {}", Site::of_call("", call)));
            }
            call
        });
        Self::new(world, Caller::named("test"), service)
    }

    pub(crate) fn direct(world: &World, caller: Caller) -> Self {
        Self::new(world, caller, backend_of(world))
    }

    fn new(world: &World, caller: Caller, service: impl CallService) -> Self {
        let backend = Arc::clone(world.backend());
        let decode = Arc::new(move |request| backend.decode(&caller, request));
        let service = Codec::new(decode, BoxCloneSyncService::new(service));
        Self { namespace: world.namespace().into(), service, link: None }
    }

    /// A client that retries 429, 503 and 504, as one built from a kubeconfig does.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn into_client(self) -> Client {
        let namespace = self.default_namespace().to_owned();
        Client::new(Retry::new(RetryPolicy::server_retry(), self), namespace)
    }

    /// The namespace that a client should take for its default.
    pub fn default_namespace(&self) -> &str {
        &self.namespace
    }

    /// The clock of the controller that was given this connection, which a fault may have skewed.
    #[doc(hidden)]
    pub fn clock(&self) -> Option<Clock> {
        self.link.as_ref().map(|link| link.clock.clone().skewed(link.skew))
    }

    /// Completes when the controller that was given this connection has crashed. From then on, no
    /// request of its is answered. The test's own connection is never revoked.
    ///
    /// The controller's own tasks end with the crash, so this is for the test to await.
    pub async fn revoked(&self) {
        match &self.link {
            Some(link) => {
                link.revoked().await;
                // A task of the instance that has just crashed gets no further.
                tokio::task::yield_now().await;
            }
            None => std::future::pending().await,
        }
    }

    /// Sends a batch of messages with these `names` to a service outside the cluster, through the
    /// same budget and faults as a request. `deliver` runs if and when the batch arrives.
    ///
    /// # Errors
    /// If a fault refuses the batch, or loses the answer.
    #[doc(hidden)]
    pub async fn send_outbound<T>(
        &self,
        names: &[String],
        deliver: impl Future<Output = T>,
    ) -> Result<T, Interference> {
        let Some(link) = &self.link else { return Ok(deliver.await) };
        link.travel(TRAVEL_TIME).await;
        budget::count(link, &"send to the sink", true);
        faulty::send_outbound(link, names, deliver).await
    }
}

fn backend_of(world: &World) -> impl CallService + use<> {
    let backend = Arc::clone(world.backend());
    tower::service_fn(move |call| Arc::clone(&backend).call(call).map(Ok))
}

impl<B> Service<Request<B>> for Connection
where
    B: http_body::Body<Data = Bytes> + Send + 'static,
    B::Error: Into<BoxError>,
{
    type Response = Response<ConnectionBody>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let answer = self.service.call(request);
        match self.link.clone() {
            Some(link) => Box::pin(async move {
                link.travel(TRAVEL_TIME).await;
                answer.await
            }),
            None => answer,
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
