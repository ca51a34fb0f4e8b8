//! A client that sends each request once, whatever the client beneath it would do.
//!
//! By default kube repeats a request that is answered with 429, 503 or 504. It would take a budget's
//! refusal for throttling and wait it out, and a later try's refusal would hide an earlier try that
//! is still on its way. It cannot repeat a body that is streamed.

use std::convert::Infallible;

use http::{Request, Response};
use kube::Client;
use kube::client::Body;
use tower::service_fn;

pub(super) fn unrepeated(client: &Client) -> Client {
    // kube offers no other way to make a streamed body than to receive one.
    let echo = service_fn(async |request: Request<Body>| {
        Ok::<_, Infallible>(Response::new(request.into_body()))
    });
    let (namespace, client) = (client.default_namespace(), client.clone());
    let echo = Client::new(echo, namespace);
    let send = move |request: Request<Body>| {
        let (client, echo, (parts, body)) = (client.clone(), echo.clone(), request.into_parts());
        async move {
            let streamed = echo.send(Request::new(body)).await?.into_body();
            client.send(Request::from_parts(parts, streamed)).await
        }
    };
    Client::new(service_fn(send), namespace)
}
