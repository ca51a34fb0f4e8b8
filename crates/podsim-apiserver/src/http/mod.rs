//! Parses HTTP requests into calls.

mod accept;
mod body;
mod options;
mod query;
mod route;

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::header;
use tower::BoxError;

pub(crate) use self::route::method_not_allowed;
use self::{query::Query, route::route};
use crate::{
    ApiError, ApiServer, Call, Caller, Codec, Kinds, KubeVersion, NonResourceCall, Op,
    ResourceCall, Response, Subresource, Target, Verb, WriteOp,
};

/// A request for a resource, whose path has been read.
struct Request<'a> {
    http: &'a http::Request<Bytes>,
    target: &'a Target,
    query: Query,
    version: KubeVersion,
}

/// Parses a request by `caller` to a server that has these kinds.
pub fn decode(kinds: &Kinds, caller: &Caller, http: http::Request<Bytes>) -> Call {
    let query = Query::of(http.uri());
    let (verb, target) = match route(kinds, http.method(), http.uri(), &query) {
        Ok(Some(routed)) => routed,
        other => {
            return Call::NonResource(Box::new(NonResourceCall { http, refusal: other.err() }));
        }
    };
    let request = Request { http: &http, target: &target, query, version: kinds.version };
    let parsed = request.accept().and_then(|accept| Ok((accept, request.op(verb)?)));
    let (accept, op) =
        parsed.unwrap_or_else(|error| (Default::default(), Op::Invalid(verb, error)));
    let impersonated = header_text(http.headers(), "impersonate-user");
    let impersonated = (!impersonated.is_empty()).then(|| impersonated.to_owned());
    let caller = Caller { impersonated, ..caller.clone() };
    Call::Resource(Box::new(ResourceCall { caller, target, op, accept, http: Some(http) }))
}

impl Request<'_> {
    fn op(&self, verb: Verb) -> Result<Op, ApiError> {
        match (verb, self.target.subresource) {
            (_, Some(Subresource::Log)) => self.log_options().map(Op::Log),
            (_, Some(Subresource::Exec)) => Ok(Op::Exec(verb, self.exec_options())),
            (Verb::Get, _) => Ok(Op::Get { resource_version: self.query.resource_version()? }),
            (Verb::List, _) => self.list_options().map(Op::List),
            (Verb::Watch, _) => self.watch_options().map(Op::Watch),
            (Verb::Create, _) => self.whole_write("CreateOptions", WriteOp::Create),
            (Verb::Update, _) => self.whole_write("UpdateOptions", WriteOp::Update),
            (Verb::Patch, _) => self.patch(),
            (Verb::Delete, _) => self.delete(WriteOp::Delete),
            (Verb::DeleteCollection, _) => {
                let selected = self.selectors()?;
                self.delete(|options| WriteOp::DeleteCollection(selected, options))
            }
        }
    }

    fn header(&self, name: header::HeaderName) -> &str {
        header_text(self.http.headers(), name)
    }
}

impl<B> tower::Service<http::Request<B>> for ApiServer
where
    B: http_body::Body<Data: Send, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        let server = self.clone();
        let decoder = Arc::new(move |request| decode(&server.kinds(), &server.caller, request));
        Codec::new(decoder, self.clone()).call(request)
    }
}

/// A header's text; empty if it is missing or not text.
pub(crate) fn header_text(headers: &http::HeaderMap, name: impl header::AsHeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
