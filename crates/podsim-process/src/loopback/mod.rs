//! A service on a loopback port, behind TLS and a token, for clients in other processes.

pub(crate) mod credentials;
pub(crate) mod kubeconfig;
mod signatures;

use std::{convert::Infallible, io, net::Ipv4Addr, sync::Arc, time::Duration};

use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use podsim_api::{ApiError, Response};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutWriter;
use tower::{Service, ServiceExt};

use self::credentials::Credentials;
pub use self::kubeconfig::Kubeconfig;

/// How long a client may take over its handshake, or leave what was sent to it unread.
const PATIENCE: Duration = Duration::from_secs(20);
/// Longer than the 90 seconds for which client-go keeps an idle connection, so that the client closes first.
const IDLE: Duration = Duration::from_secs(300);

/// Why there is no endpoint.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system gave no port.
    #[error("cannot listen on a loopback port")]
    Listen(#[source] io::Error),
    /// The keys could not be made.
    #[error("cannot make the server's certificate and token")]
    Credentials(#[source] Box<dyn std::error::Error + Send + Sync>),
}

/// A port that is listening, with fresh credentials.
pub struct Endpoint {
    listener: TcpListener,
    url: String,
    credentials: Arc<Credentials>,
}

impl Endpoint {
    /// Listens on a free port.
    pub async fn open() -> Result<Self, Error> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(Error::Listen)?;
        let url = format!("https://{}", listener.local_addr().map_err(Error::Listen)?);
        Ok(Self {
            listener,
            url,
            credentials: Arc::new(Credentials::generate(&[]).map_err(Error::Credentials)?),
        })
    }

    /// Where clients reach the endpoint.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Answers requests until this future is dropped, which closes every connection.
    pub async fn serve<S>(&self, service: S) -> Infallible
    where
        S: Service<http::Request<Incoming>, Response = Response> + Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<tower::BoxError>,
    {
        let accept = || async {
            let (socket, _) = self.listener.accept().await?;
            socket.set_nodelay(true).map(|()| socket)
        };
        serve(accept, &self.credentials, service).await
    }
}

/// Answers the requests of each connection that `accept` gives, until this future is dropped.
pub(crate) async fn serve<F, T, S>(
    accept: impl Fn() -> F,
    credentials: &Arc<Credentials>,
    service: S,
) -> Infallible
where
    F: Future<Output = io::Result<T>>,
    T: AsyncRead + AsyncWrite + Send + 'static,
    S: Service<http::Request<Incoming>, Response = Response> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<tower::BoxError>,
{
    let mut connections = JoinSet::new();
    loop {
        match accept().await {
            Ok(socket) => {
                _ = connections.spawn(converse(socket, credentials.clone(), service.clone()))
            }
            // Most likely out of file descriptors, which closing connections will mend.
            Err(_) => sleep(Duration::from_millis(50)).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

/// Serves one connection. How it ends concerns only its client.
async fn converse<S>(
    socket: impl AsyncRead + AsyncWrite + Send + 'static,
    credentials: Arc<Credentials>,
    service: S,
) -> Option<()>
where
    S: Service<http::Request<Incoming>, Response = Response> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<tower::BoxError>,
{
    let mut socket = TimeoutWriter::new(socket);
    socket.set_timeout(Some(PATIENCE));
    let stream = timeout(PATIENCE, credentials.tls.accept(Box::pin(socket))).await.ok()?.ok()?;
    let guarded = service_fn(move |request| {
        let answer = credentials.admit(&request).then(|| service.clone().oneshot(request));
        async move {
            match answer {
                Some(answer) => answer.await.map_err(io::Error::other),
                None => Ok(ApiError::new(401, "Unauthorized", "Unauthorized").into_response()),
            }
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE);
    http.serve_connection(TokioIo::new(stream), guarded).with_upgrades().await.ok()
}
