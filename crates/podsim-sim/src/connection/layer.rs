//! Makes a tower layer of an async function.

use std::sync::Arc;

use podsim_api::{Call, Reply};
use tower::{BoxError, Layer, Service};

use super::Link;

/// A backend, or a layer in front of one. An error stands for a broken connection.
pub(super) trait CallService:
    Service<Call, Response = Reply, Error = BoxError, Future: Send + 'static>
    + Clone
    + Send
    + Sync
    + 'static
{
    /// Makes one call. None of these services has to get ready first.
    fn answer(&self, call: Call) -> Self::Future {
        self.clone().call(call)
    }
}

impl<S> CallService for S where
    S: Service<Call, Response = Reply, Error = BoxError, Future: Send + 'static>
        + Clone
        + Send
        + Sync
        + 'static
{
}

/// The layer in which `serve` gets each call of one instance, and the service to pass it on to.
pub(super) fn layer<S, F>(
    link: &Arc<Link>,
    serve: fn(Arc<Link>, Call, S) -> F,
) -> impl Layer<S, Service = impl CallService + use<S, F>> + use<S, F>
where
    S: CallService,
    F: Future<Output = Result<Reply, BoxError>> + Send + 'static,
{
    let link = Arc::clone(link);
    tower::layer::layer_fn(move |inner: S| {
        let link = Arc::clone(&link);
        tower::service_fn(move |call| serve(Arc::clone(&link), call, inner.clone()))
    })
}
