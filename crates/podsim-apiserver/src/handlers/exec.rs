//! Exec over WebSocket. The command acts on the simulated container; nothing runs on the host.

use std::convert::Infallible;

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use http::{HeaderValue, Request, header};
use http_body_util::Empty;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::derive_accept_key,
        protocol::{CloseFrame, Role, frame::coding::CloseCode},
    },
};

use super::Handler;
use crate::{
    AdmissionOperation, AdmissionRequest, Answer, ApiError, Body, ExecOptions, ExecOutput,
    Execution, Response, TEXT,
    admission::{Phase, Plugins},
    http::header_text,
    response,
};

/// The newest first. Both frame a message as a channel number and then its bytes.
const PROTOCOLS: [&str; 2] = ["v5.channel.k8s.io", "v4.channel.k8s.io"];
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;

impl Handler<'_> {
    pub(super) async fn exec(
        &mut self,
        options: &ExecOptions,
        request: Option<Request<Bytes>>,
    ) -> Result<Answer, ApiError> {
        self.admit_connection(options).await?;
        let chosen = self.choose_container(&options.container)?;
        if !chosen.is_bound {
            return Err(ApiError::bad_request(format!(
                "pod {} does not have a host assigned",
                self.target.name
            )));
        }
        if options.command.is_empty() {
            return Err(ApiError::bad_request(
                "you must specify at least one command for the container",
            ));
        }
        if !(options.stdin || options.stdout || options.stderr) {
            return Err(ApiError::bad_request(
                "you must specify at least 1 of stdin, stdout, stderr",
            ));
        }
        let mut request = request.unwrap_or_default();
        let mut response = accept_websocket(&request)?;
        let upgrade = match request.extensions_mut().remove() {
            Some(upgrade) => upgrade,
            None => upgrade_in_memory(&mut response).await?,
        };
        let execution =
            self.containers()?.exec(&chosen.pod, &chosen.container, &options.command)?;
        let &ExecOptions { stdout, stderr, tty, .. } = options;
        tokio::spawn(converse(upgrade, execution, Streams { stdout, stderr, tty }));
        Ok(Answer::Stream(response))
    }

    async fn admit_connection(&mut self, options: &ExecOptions) -> Result<(), ApiError> {
        let plugins = Plugins::of(self.server, &self.target);
        let mut request =
            AdmissionRequest::new(self.caller, &self.target, AdmissionOperation::Connect);
        let (api_version, kind) = self.target.resource.type_at(self.target.subresource);
        request.object = json!(options);
        (request.object["apiVersion"], request.object["kind"]) = (api_version.into(), kind.into());
        for phase in [Phase::Mutate, Phase::Validate] {
            let admitted = plugins.call(phase, &mut request).await;
            self.warnings.append(&mut request.warnings);
            admitted?;
        }
        Ok(())
    }
}

fn accept_websocket(request: &Request<Bytes>) -> Result<Response, ApiError> {
    let headers = request.headers();
    let offered = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL);
    let is_offered = |protocol: &&str| {
        offered.iter().any(|list| list.to_str().is_ok_and(|list| list.contains(protocol)))
    };
    let key = header_text(headers, header::SEC_WEBSOCKET_KEY);
    let protocol = PROTOCOLS.into_iter().find(is_offered);
    let Some(protocol) = protocol.filter(|_| headers.contains_key(header::UPGRADE)) else {
        return Err(ApiError::bad_request(format!(
            "Upgrade request required: podsim serves exec over WebSocket, as {}",
            PROTOCOLS.join(" or ")
        )));
    };
    let mut response = response(101, TEXT, Body::default());
    let accept =
        HeaderValue::try_from(derive_accept_key(key.as_bytes())).map_err(ApiError::internal)?;
    response.headers_mut().extend([
        (header::CONNECTION, HeaderValue::from_static("Upgrade")),
        (header::UPGRADE, HeaderValue::from_static("websocket")),
        (header::SEC_WEBSOCKET_ACCEPT, accept),
        (header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(protocol)),
    ]);
    Ok(response)
}

/// Only a real connection can be upgraded, so a request that was made in process gets one in memory.
/// The client's end goes into `accepted`, and the server's end is returned.
async fn upgrade_in_memory(accepted: &mut Response) -> Result<OnUpgrade, ApiError> {
    let (near, far) = tokio::io::duplex(64 << 10);
    let (arrived, mut arrivals) = tokio::sync::mpsc::unbounded_channel();
    let service = hyper::service::service_fn(move |request| {
        let code = if arrived.send(hyper::upgrade::on(request)).is_ok() { 101 } else { 500 };
        std::future::ready(Ok::<_, Infallible>(response(code, TEXT, Empty::<Bytes>::new())))
    });
    let server = hyper::server::conn::http1::Builder::new();
    tokio::spawn(server.serve_connection(TokioIo::new(far), service).with_upgrades());
    let handshake = hyper::client::conn::http1::handshake(TokioIo::new(near)).await;
    let (mut sender, connection) = handshake.map_err(ApiError::internal)?;
    tokio::spawn(connection.with_upgrades());
    let request =
        Request::get("/").header(header::UPGRADE, "websocket").body(Empty::<Bytes>::new());
    let answer = sender.send_request(request.map_err(ApiError::internal)?).await;
    accepted.extensions_mut().insert(hyper::upgrade::on(answer.map_err(ApiError::internal)?));
    arrivals.recv().await.ok_or_else(|| ApiError::internal("the connection in memory closed"))
}

/// A client that goes away early just misses the rest, so errors end this quietly.
async fn converse(upgrade: OnUpgrade, execution: Execution, streams: Streams) -> Option<()> {
    let connection = TokioIo::new(upgrade.await.ok()?);
    let socket = WebSocketStream::from_raw_socket(connection, Role::Server, None).await;
    let (mut outgoing, mut incoming) = socket.split();
    let answer = async {
        for (channel, text) in streams.messages(execution.await) {
            outgoing.send(Message::binary([&[channel], text.as_bytes()].concat())).await.ok()?;
        }
        let close = CloseFrame { code: CloseCode::Normal, reason: "".into() };
        outgoing.send(Message::Close(Some(close))).await.ok()?;
        // Dropping the connection before the client has answered could lose it the status.
        std::future::pending().await
    };
    // Reading answers the client's pings, and keeps its input from blocking it.
    let listen = async { while let Some(Ok(_)) = incoming.next().await {} };
    tokio::select! {
        biased;
        failed = answer => failed,
        () = listen => Some(()),
    }
}

/// What the client has asked to see.
#[derive(Clone, Copy)]
struct Streams {
    stdout: bool,
    stderr: bool,
    tty: bool,
}

impl Streams {
    /// Each channel that has something to say, with its text.
    fn messages(self, output: ExecOutput) -> impl Iterator<Item = (u8, String)> {
        let ExecOutput { mut stdout, mut stderr, exit_code } = output;
        if self.tty {
            // A terminal has one stream, and its own line ends.
            stdout = (stdout + &std::mem::take(&mut stderr)).replace('\n', "\r\n");
        }
        let status = match exit_code {
            0 => json!({"metadata": {}, "status": "Success"}),
            code => json!({
                "metadata": {}, "status": "Failure", "reason": "NonZeroExitCode",
                "message": format!("command terminated with non-zero exit code: exit code {code}"),
                "details": {"causes": [{"reason": "ExitCode", "message": code.to_string()}]},
            }),
        };
        let output =
            [self.stdout.then_some((STDOUT, stdout)), self.stderr.then_some((STDERR, stderr))];
        let said = output.into_iter().flatten().filter(|(_, text)| !text.is_empty());
        said.chain([(STATUS, status.to_string())])
    }
}
