//! The HTTP API, as a tower service.

mod accept;
mod answer;
mod body;
mod discovery;
mod exec;
mod list;
mod logs;
mod query;
mod route;
mod selection;
mod table;
mod watch;
mod writes;

use std::{
    convert::Infallible,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{header, request::Parts};
use tower::BoxError;

use self::{accept::Accepted, query::Query, route::Route};
pub use self::{
    answer::{Body, Response},
    route::{Call, Verb},
};
use crate::{ApiError, ApiServer, Subresource, rbac, write::Target};

/// A request for a resource, read as far as all verbs agree.
struct Request<'a> {
    server: &'a ApiServer,
    parts: &'a Parts,
    target: Target<'a>,
    query: Query,
    accepted: Accepted,
    body: Bytes,
}

impl<B> tower::Service<http::Request<B>> for ApiServer
where
    B: http_body::Body + Send + 'static,
    B::Data: Send,
    B::Error: Into<BoxError>,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        let server = self.clone();
        let (parts, body) = request.into_parts();
        Box::pin(async move {
            if parts.headers.contains_key(header::UPGRADE)
                && parts.extensions.get::<hyper::upgrade::OnUpgrade>().is_none()
            {
                return Ok(exec::over_a_connection(server, parts)
                    .await
                    .unwrap_or_else(ApiError::into_response));
            }
            Ok(match body::read(body).await {
                Ok(body) => server.answer(parts, body),
                Err(error) => error.into_response(),
            })
        })
    }
}

impl ApiServer {
    fn answer(&self, parts: Parts, body: Bytes) -> Response {
        let route = Route::of(&self.state().registry, &parts.method, &parts.uri);
        match route {
            Ok(Route::Resource(call)) => self.answer_call(&call, &parts, body),
            Ok(Route::Other(path)) => discovery::answer(self, &path, &parts),
            Err(error) => Err(error),
        }
        .unwrap_or_else(ApiError::into_response)
    }

    fn answer_call(&self, call: &Call, parts: &Parts, body: Bytes) -> Result<Response, ApiError> {
        let impersonated = rbac::impersonated(header_text(&parts.headers, "impersonate-user"))?;
        for account in self.caller.account.as_deref().into_iter().chain(&impersonated) {
            rbac::authorize(&self.state().store, account, call)?;
        }
        let Call { verb, resource, namespace, name, subresource } = call;
        let is_stream = matches!(subresource, Some(Subresource::Log | Subresource::Exec));
        let request = Request {
            server: self,
            parts,
            target: Target {
                resource: resource.clone(),
                namespace,
                name,
                subresource: *subresource,
            },
            query: Query::of(&parts.uri),
            accepted: if is_stream {
                Accepted::default()
            } else {
                Accepted::of(&parts.headers, resource)?
            },
            body,
        };
        let response = match (verb, subresource) {
            (_, Some(Subresource::Log)) => request.logs(),
            (_, Some(Subresource::Exec)) => request.exec(),
            (Verb::Get, _) => request.get(),
            (Verb::List, _) => request.list(),
            (Verb::Watch, _) => request.watch(),
            (Verb::Create, _) => request.create(),
            (Verb::Update, _) => request.update(),
            (Verb::Patch, _) => request.patch(),
            (Verb::Delete, _) => request.delete(),
            (Verb::DeleteCollection, _) => request.delete_collection(),
        };
        Ok(answer::with_warnings(
            response.unwrap_or_else(ApiError::into_response),
            resource.deprecation.as_slice(),
        ))
    }
}

/// A header's text; empty if it is missing or not text.
fn header_text(headers: &http::HeaderMap, name: impl header::AsHeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
