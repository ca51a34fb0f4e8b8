//! The way to the API server, as a tower service. A controller's has the faults in it.

mod conflict;
mod request;
mod sink;
mod watch;

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use http::{Request, Response};
use kube::{Client, client::retry::RetryPolicy};
use tower::{BoxError, Service, ServiceExt, retry::Retry};

pub use self::sink::{SinkError, send_to_sink};
use crate::{World, controllers::Instance};

/// The body of an answer.
pub type ConnectionBody = podsim_apiserver::Body;

/// Another API server, which answers the controllers in place of the world's own.
pub(crate) type Upstream =
    Box<dyn Fn(Request<Bytes>) -> BoxFuture<'static, Response<ConnectionBody>> + Send + Sync>;

impl World {
    /// Sends the controllers' requests to a real server, once they have passed the faults. A watch's
    /// answer must have one event in each frame. The world's own server still has to know the kinds.
    pub fn relay_to<F>(&self, server: impl Fn(Request<Bytes>) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Response<ConnectionBody>> + Send + 'static,
    {
        self.upstream().get_or_init(|| Box::new(move |request| server(request).boxed()));
    }
}

/// The tower service behind a client: HTTP requests go in, and the API server's answers come out.
///
/// It takes any request body, so it also serves a client of another version of `kube`, or a hyper
/// server on a socket. An error stands for a broken connection. It does not retry.
#[derive(Clone)]
pub struct Connection(Caller);

#[derive(Clone)]
enum Caller {
    Test(World),
    Controller(Arc<Instance>),
}

impl Connection {
    pub(crate) fn of_the_test(world: World) -> Self {
        Self(Caller::Test(world))
    }

    pub(crate) fn of_a_controller(instance: Arc<Instance>) -> Self {
        Self(Caller::Controller(instance))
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
        match &self.0 {
            Caller::Test(world) => world.namespace(),
            Caller::Controller(instance) => instance.world.namespace(),
        }
    }

    /// Completes when the controller that was given this connection has crashed. From then on, no
    /// request of its is answered. The test's own connection is never revoked.
    pub async fn revoked(&self) {
        match &self.0 {
            Caller::Test(_) => std::future::pending().await,
            Caller::Controller(instance) => instance.revoked().await,
        }
    }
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
        match &self.0 {
            Caller::Test(world) => {
                world.referee().count_test_request(world.clock().elapsed());
                world.server().named("test").oneshot(request).err_into().boxed()
            }
            Caller::Controller(instance) => request::serve(Arc::clone(instance), request).boxed(),
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
