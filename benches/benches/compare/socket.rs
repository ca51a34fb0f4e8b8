//! Starting up, and creating pods over TLS, beside kube-apiserver with etcd.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use http::{Request, header::CONTENT_TYPE};
use serde_json::json;
use tokio::runtime::Builder;

use crate::{
    Result,
    row::{
        Figure::{PerSecond, Time},
        Row,
        Target::Gains,
        median, time,
    },
    servers::{self, Server},
    workload,
};

const CLIENTS: usize = 8;
const WARM_UP: Duration = Duration::from_secs(1);
const LOAD: Duration = Duration::from_secs(4);
const PEER: &str = "kube-apiserver with etcd";

pub fn compare() -> Result {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let real_start = median(3, || Ok(runtime.block_on(Server::real())?.start_up))?;
    let serve_start = median(21, || Ok(runtime.block_on(Server::podsim())?.start_up))?;
    let own_start = median(201, || {
        time(|| runtime.block_on(async { servers::first_request(servers::in_process()).await }))
    })?;
    let theirs = runtime.block_on(async { creates_a_second(&Server::real().await?).await })?;
    let ours = runtime.block_on(async { creates_a_second(&Server::podsim().await?).await })?;
    let start = |how, ours, gain| {
        let work = format!("start until the first answer, {how}");
        Row::new(&work, Time(ours), (PEER, Time(real_start)), Gains(gain))
    };
    let creates = "pod creates over the socket, 8 clients";
    Ok(vec![
        Row::new(creates, PerSecond(ours), (PEER, PerSecond(theirs)), Gains(10.0)),
        start("in process", own_start, 10_000.0),
        start("`podsim serve`", serve_start, 100.0),
    ])
}

async fn creates_a_second(server: &Server) -> Result<f64> {
    let clients = try_join_all((0..CLIENTS).map(|_| server.client())).await?;
    let pod = workload::pod(json!({"generateName": "shop-"})).to_string();
    let create_for = async |duration: Duration| -> Result<f64> {
        let start = Instant::now();
        let counts = try_join_all(clients.iter().map(async |client| -> Result<u32> {
            let mut count = 0;
            while start.elapsed() < duration {
                let request = Request::post("/api/v1/namespaces/default/pods")
                    .header(CONTENT_TYPE, "application/json");
                client.request_text(request.body(pod.clone().into_bytes())?).await?;
                count += 1;
            }
            Ok(count)
        }));
        Ok(f64::from(counts.await?.iter().sum::<u32>()) / start.elapsed().as_secs_f64())
    };
    create_for(WARM_UP).await?;
    create_for(LOAD).await
}
