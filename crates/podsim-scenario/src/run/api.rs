//! The requests that steps make, as kubectl would make them.

use std::cell::RefCell;
use std::fmt::{self, Display};

use http::{Method, Request, header};
use k8s_openapi::api::core::v1::Pod;
use kube::api::AttachParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use podsim_apiserver::Object;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use crate::{Kind, Origin, PatchType};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// A no, from the cluster or from what stands in for kubectl.
#[derive(Debug)]
pub(super) struct Refusal {
    /// The HTTP status code, if it came from the API server.
    pub code: Option<u16>,
    pub message: String,
    pub help: Option<String>,
    /// The manifest that was refused, if it was one.
    pub origin: Origin,
}

impl Refusal {
    pub fn new(message: impl Display) -> Self {
        Self { code: None, message: message.to_string(), help: None, origin: Origin::default() }
    }

    pub fn with_code(code: u16, message: impl Display) -> Self {
        Self { code: Some(code), ..Self::new(message) }
    }

    pub fn help(self, help: String) -> Self {
        Self { help: Some(help), ..self }
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }
}

/// A command that has run, and has exited with another code than 0.
#[derive(Debug)]
pub(super) struct FailedCommand {
    /// The server's words, which name the code.
    message: String,
    stderr: String,
}

impl Display for FailedCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.stderr.lines().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

/// One object's place in the API. It displays as `kind/name`.
#[derive(Clone, Debug)]
pub(super) struct Address {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

impl Address {
    pub fn of(kind: &Kind, object: &Object) -> Self {
        Self {
            kind: kind.clone(),
            namespace: object.meta.namespace.clone(),
            name: object.meta.name.clone(),
        }
    }

    fn path(&self, subresource: Option<&str>) -> String {
        let below = escaped(subresource.unwrap_or_default());
        self.kind.path(&escaped(&self.namespace), &escaped(&self.name), &below)
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.kind.to_lowercase(), self.name)
    }
}

pub(super) struct Api {
    client: kube::Client,
    warnings: RefCell<Vec<String>>,
}

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Self { client, warnings: RefCell::default() }
    }

    /// What the server has warned of since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        let mut warnings = self.warnings.take();
        warnings.dedup();
        warnings
    }

    pub async fn get(&self, address: &Address) -> Result<Value, Refusal> {
        let body = self.send(Method::GET, address.path(None), None).await?;
        serde_json::from_slice(&body).map_err(Refusal::new)
    }

    pub async fn create(
        &self,
        address: &Address,
        manager: &str,
        object: &Value,
    ) -> Result<(), Refusal> {
        let collection = address.kind.path(&escaped(&address.namespace), "", "");
        let uri = format!("{collection}?fieldManager={manager}&fieldValidation=Strict");
        self.write(Method::POST, uri, "json", object).await
    }

    pub async fn patch(
        &self,
        address: &Address,
        subresource: Option<&str>,
        manager: &str,
        (patch_type, patch): (PatchType, &Value),
    ) -> Result<(), Refusal> {
        let media = match patch_type {
            PatchType::Strategic => "strategic-merge-patch+json",
            PatchType::Merge => "merge-patch+json",
            PatchType::Json => "json-patch+json",
        };
        let uri =
            format!("{}?fieldManager={manager}&fieldValidation=Strict", address.path(subresource));
        self.write(Method::PATCH, uri, media, patch).await
    }

    pub async fn apply_on_server(&self, address: &Address, object: &Value) -> Result<(), Refusal> {
        let uri = format!("{}?fieldManager=kubectl&fieldValidation=Strict", address.path(None));
        self.write(Method::PATCH, uri, "apply-patch+yaml", object).await
    }

    pub async fn delete(&self, address: &Address, options: &Value) -> Result<(), Refusal> {
        self.write(Method::DELETE, address.path(None), "json", options).await
    }

    pub async fn evict(&self, pod: &Address) -> Result<(), Refusal> {
        let metadata = json!({"name": pod.name, "namespace": pod.namespace});
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata});
        self.write(Method::POST, pod.path(Some("eviction")), "json", &eviction).await
    }

    pub async fn log(
        &self,
        pod: &Address,
        container: Option<&str>,
        previous: bool,
    ) -> Result<String, Refusal> {
        let container = container.map(|name| format!("&container={}", escaped(name)));
        let uri = format!(
            "{}?previous={previous}{}",
            pod.path(Some("log")),
            container.unwrap_or_default()
        );
        Ok(String::from_utf8_lossy(&self.send(Method::GET, uri, None).await?).into_owned())
    }

    /// Runs a command to its end.
    pub async fn exec(
        &self,
        pod: &Address,
        container: Option<&str>,
        command: &[String],
    ) -> Result<Option<FailedCommand>, Refusal> {
        let pods = kube::Api::<Pod>::namespaced(self.client.clone(), &pod.namespace);
        let params = AttachParams {
            container: container.map(str::to_owned),
            ..AttachParams::default().stdout(false)
        };
        let mut process = match pods.exec(&pod.name, command, &params).await {
            Ok(process) => process,
            Err(kube::Error::UpgradeConnection(
                kube::client::UpgradeConnectionError::ProtocolSwitch(code),
            )) => {
                // The client drops the server's words.
                let message = format!(
                    "{pod} must exist and the container must be running; name it if there are several"
                );
                return Err(Refusal::with_code(code.as_u16(), message));
            }
            Err(kube::Error::Api(status)) => {
                return Err(Refusal::with_code(status.code, status.message));
            }
            Err(error) => return Err(Refusal::new(error)),
        };
        let status = process.take_status();
        let mut stderr = String::new();
        if let Some(mut stream) = process.stderr() {
            stream.read_to_string(&mut stderr).await.map_err(Refusal::new)?;
        }
        let status = futures::future::OptionFuture::from(status).await.flatten();
        let Some(failure) = status.filter(|it| it.status.as_deref() == Some("Failure")) else {
            return Ok(None);
        };
        let message = failure.message.unwrap_or_default();
        if failure.reason.as_deref() != Some("NonZeroExitCode") {
            return Err(Refusal::with_code(500, message));
        }
        Ok(Some(FailedCommand { message, stderr }))
    }

    async fn write(
        &self,
        method: Method,
        uri: String,
        media: &str,
        body: &Value,
    ) -> Result<(), Refusal> {
        self.send(method, uri, Some((media, body))).await.map(drop)
    }

    async fn send(
        &self,
        method: Method,
        uri: String,
        body: Option<(&str, &Value)>,
    ) -> Result<Vec<u8>, Refusal> {
        let request =
            Request::builder().method(method).uri(uri).header(header::USER_AGENT, "kubectl");
        let request = match body {
            Some((media, body)) => request
                .header(header::CONTENT_TYPE, format!("application/{media}"))
                .body(body.to_string().into_bytes().into()),
            None => request.body(kube::client::Body::empty()),
        };
        let response =
            self.client.send(request.map_err(Refusal::new)?).await.map_err(Refusal::new)?;
        let (head, body) = response.into_parts();
        let body = body.collect_bytes().await.map_err(Refusal::new)?;
        let warnings = head
            .headers
            .get_all(header::WARNING)
            .into_iter()
            .map(|header| warning_text(header.as_bytes()));
        self.warnings.borrow_mut().extend(warnings);
        if head.status.is_success() {
            return Ok(body.into());
        }
        let status: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message =
            status["message"].as_str().map_or_else(|| String::from_utf8_lossy(&body), Into::into);
        Err(Refusal::with_code(head.status.as_u16(), crate::timeline::clipped(&message, 2_000)))
    }
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// The text within `299 - "text"`.
fn warning_text(header: &[u8]) -> String {
    let header = String::from_utf8_lossy(header);
    let quoted = header.splitn(3, ' ').nth(2).unwrap_or(&header);
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned())
}
