//! Exec over WebSocket. The command acts on the simulated container; nothing runs on the host.

use std::convert::Infallible;

use futures::{SinkExt, StreamExt};
use http::{HeaderValue, header, request::Parts};
use http_body_util::{BodyExt, Empty};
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

use super::{Request, Response, answer, header_text};
use crate::{ApiError, ApiServer, ExecOutput};

/// The newest first. Both frame a message as a channel number and then its bytes.
const PROTOCOLS: [&str; 2] = ["v5.channel.k8s.io", "v4.channel.k8s.io"];
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;

/// Answers an upgrade that was made in process. Only a real connection can be upgraded, so it gets one in memory.
pub(super) async fn over_a_connection(
    server: ApiServer,
    parts: Parts,
) -> Result<Response, ApiError> {
    let (near, far) = tokio::io::duplex(64 << 10);
    let service =
        hyper::service::service_fn(move |request: http::Request<hyper::body::Incoming>| {
            std::future::ready(Ok::<_, Infallible>(
                server.answer(request.into_parts().0, Default::default()),
            ))
        });
    tokio::spawn(
        hyper::server::conn::http1::Builder::new()
            .serve_connection(TokioIo::new(far), service)
            .with_upgrades(),
    );
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(near))
        .await
        .map_err(ApiError::internal)?;
    tokio::spawn(connection.with_upgrades());
    let request = http::Request::from_parts(parts, Empty::<bytes::Bytes>::new());
    let (parts, body) =
        sender.send_request(request).await.map_err(ApiError::internal)?.into_parts();
    let body = body.collect().await.map_err(ApiError::internal)?;
    Ok(Response::from_parts(parts, body.boxed_unsync()))
}

impl Request<'_> {
    pub(super) fn exec(&self) -> Result<Response, ApiError> {
        let chosen = self.choose_container()?;
        if !chosen.is_bound {
            return Err(ApiError::bad_request(format!(
                "pod {} does not have a host assigned",
                self.target.name
            )));
        }
        let command: Vec<String> = self.query.all("command").map(str::to_owned).collect();
        if command.is_empty() {
            return Err(ApiError::bad_request(
                "you must specify at least one command for the container",
            ));
        }
        if !["stdin", "stdout", "stderr"].iter().any(|stream| self.query.flag(stream)) {
            return Err(ApiError::bad_request(
                "you must specify at least 1 of stdin, stdout, stderr",
            ));
        }
        let (upgrade, response) = self.accept_websocket()?;
        let mut output = self.containers()?.exec(&chosen.pod, &chosen.container, &command)?;
        for (stream, text) in [("stdout", &mut output.stdout), ("stderr", &mut output.stderr)] {
            if !self.query.flag(stream) {
                text.clear();
            }
        }
        tokio::spawn(send(upgrade, output));
        Ok(response)
    }

    fn accept_websocket(&self) -> Result<(OnUpgrade, Response), ApiError> {
        let headers = &self.parts.headers;
        let offered = headers.get_all(header::SEC_WEBSOCKET_PROTOCOL);
        let is_offered = |protocol: &&str| {
            offered.iter().any(|list| list.to_str().is_ok_and(|list| list.contains(protocol)))
        };
        let key = header_text(headers, header::SEC_WEBSOCKET_KEY);
        let (Some(upgrade), Some(protocol)) =
            (self.parts.extensions.get::<OnUpgrade>(), PROTOCOLS.into_iter().find(is_offered))
        else {
            return Err(ApiError::bad_request(format!(
                "Upgrade request required: podsim serves exec over WebSocket, as {}",
                PROTOCOLS.join(" or ")
            )));
        };
        let mut response = answer::whole(101, answer::TEXT, "");
        let accept =
            HeaderValue::try_from(derive_accept_key(key.as_bytes())).map_err(ApiError::internal)?;
        response.headers_mut().extend([
            (header::CONNECTION, HeaderValue::from_static("Upgrade")),
            (header::UPGRADE, HeaderValue::from_static("websocket")),
            (header::SEC_WEBSOCKET_ACCEPT, accept),
            (header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(protocol)),
        ]);
        Ok((upgrade.clone(), response))
    }
}

/// A client that goes away early just misses the rest, so errors end this quietly.
async fn send(
    upgrade: OnUpgrade,
    ExecOutput { stdout, stderr, exit_code }: ExecOutput,
) -> Option<()> {
    let mut socket =
        WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await.ok()?), Role::Server, None)
            .await;
    let status = match exit_code {
        0 => json!({"metadata": {}, "status": "Success"}),
        code => json!({
            "metadata": {}, "status": "Failure", "reason": "NonZeroExitCode",
            "message": format!("command terminated with non-zero exit code: exit code {code}"),
            "details": {"causes": [{"reason": "ExitCode", "message": code.to_string()}]},
        }),
    };
    for (channel, text) in [(STDOUT, stdout), (STDERR, stderr), (STATUS, status.to_string())] {
        if !text.is_empty() {
            socket.send(Message::binary([&[channel], text.as_bytes()].concat())).await.ok()?;
        }
    }
    socket.close(Some(CloseFrame { code: CloseCode::Normal, reason: "".into() })).await.ok()?;
    // Dropping the connection before the client has answered could lose it the status.
    while let Some(Ok(_)) = socket.next().await {}
    Some(())
}
