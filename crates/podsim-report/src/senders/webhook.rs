//! A sink that is an HTTP endpoint.

use std::{error::Error, fmt, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Uri, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use podsim_kube::printable;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto::ring};

use super::{Batch, SendError, Sender};
use crate::{facts::cut, secrets::Secrets};

const LONGEST_ANSWER: usize = 64 << 10;

/// Posts each batch to a URL, as a JSON array.
///
/// Any 2xx answer means that the sink has it; answer a repeat so too. 400, 409, 413 and 422 reject
/// it. Anything else is tried again, and redirects are not followed. HTTPS trusts the system's
/// certificates, or those in `SSL_CERT_FILE`.
#[derive(Clone)]
pub struct Webhook {
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    url: Uri,
    headers: HeaderMap,
}

/// Why a [`Webhook`] cannot be made. It repeats neither a URL nor a value, which may be secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WebhookError {
    /// The URL is not one to post to.
    #[error("the webhook's URL {0}")]
    Url(&'static str),
    /// The header with this name cannot be sent.
    #[error("the header {0:?} has a character in its name or value that HTTP does not allow")]
    Header(String),
    /// There are no certificates to trust.
    #[error("cannot set up TLS")]
    Tls(#[source] Box<dyn Error + Send + Sync>),
}

impl Webhook {
    /// One for an `http` or `https` URL.
    pub fn new(url: &str) -> Result<Self, WebhookError> {
        let url: Uri = url.parse().or(Err(WebhookError::Url("is malformed")))?;
        let (Some(scheme @ ("http" | "https")), Some(host)) = (url.scheme_str(), url.authority())
        else {
            return Err(WebhookError::Url("must start with http:// or https://"));
        };
        if host.as_str().contains('@') {
            return Err(WebhookError::Url("cannot hold a password; use a header"));
        }
        let tls = tls(scheme == "https").map_err(WebhookError::Tls)?;
        let connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
        let client = Client::builder(TokioExecutor::new()).build(connector.enable_http1().build());
        let json = (CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Ok(Self { client, url, headers: HeaderMap::from_iter([json]) })
    }

    /// Sends this header with every batch, such as `authorization`.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, WebhookError> {
        let (Ok(key), Ok(mut value)) = (name.parse::<HeaderName>(), value.parse::<HeaderValue>())
        else {
            return Err(WebhookError::Header(name.to_owned()));
        };
        value.set_sensitive(true);
        self.headers.insert(key, value);
        Ok(self)
    }

    /// What a sink may quote of a request, and a log must not: a token can be anywhere in a URL.
    fn secrets(&self) -> Secrets<'_> {
        let given = self.headers.values().filter(|value| value.is_sensitive());
        let pairs = self.url.query().into_iter().flat_map(|query| query.split('&'));
        let in_query = pairs.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        let headers = given.filter_map(|value| value.to_str().ok());
        Secrets::among(headers.chain(self.url.path().split('/')).chain(in_query))
    }
}

#[allow(
    deprecated,
    reason = "kube uses ring too, and a second provider would make its own choice ambiguous"
)]
fn tls(is_used: bool) -> Result<ClientConfig, Box<dyn Error + Send + Sync>> {
    // The default provider is ambiguous in a program that links two.
    let builder = ClientConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()?;
    let trusting = match is_used {
        true => builder.with_native_roots()?,
        false => builder.with_root_certificates(RootCertStore::empty()),
    };
    Ok(trusting.with_no_client_auth())
}

impl Sender for Webhook {
    async fn send(&mut self, batch: &Batch) -> Result<(), SendError> {
        let mut request = Request::new(Full::from(batch.to_json()));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = self.headers.clone();
        let response = self.client.request(request).await;
        let response = response.map_err(|error| SendError::Unavailable(error.into()))?;
        let status = response.status();
        // Only a connection whose answer has been read serves again.
        let body = Limited::new(response.into_body(), LONGEST_ANSWER).collect().await;
        if status.is_success() {
            return Ok(());
        }
        let body = body.map(|body| body.to_bytes()).unwrap_or_default();
        let said = cut(self.secrets().conceal(&String::from_utf8_lossy(&body)).trim(), 256);
        let cause = format!("it answered {status} {}", printable(&said));
        Err(SendError::of_status(status.as_u16(), cause.trim_end()))
    }
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("host", &self.url.host()).finish_non_exhaustive()
    }
}
