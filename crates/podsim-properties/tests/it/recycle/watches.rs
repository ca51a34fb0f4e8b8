//! Puts the watches of two runs in step.
//!
//! A restart moves the bookmarks and the renewals of watches. News that meets a renewal is late, and
//! a bookmark can change who acts first within a millisecond. Neither is a decision of the controller.

use std::sync::Arc;

use futures::{StreamExt, future::Either, future::pending};
use http_body_util::{BodyStream, StreamBody};
use kube::{Client, client::Body};
use tokio::sync::Notify;

/// Ends the watches of its clients on cue. A watcher then resumes where it was, and keeps its cache.
#[derive(Clone, Default)]
pub struct Watches(Arc<Notify>);

impl Watches {
    pub fn renew(&self) {
        self.0.notify_waiters();
    }

    pub fn of(&self, client: Client) -> Client {
        let cue = Arc::clone(&self.0);
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let (client, cue) = (client.clone(), Arc::clone(&cue));
            async move {
                let end = match request.uri().query().is_some_and(|it| it.contains("watch=true")) {
                    true => Either::Left(cue.notified_owned()),
                    false => Either::Right(pending()),
                };
                let response = client.send(request).await?;
                kube::Result::<_>::Ok(
                    response.map(|it| StreamBody::new(BodyStream::new(it).take_until(end))),
                )
            }
        });
        Client::new(service, "default")
    }
}
