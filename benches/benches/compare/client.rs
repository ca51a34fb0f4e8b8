//! Requests through a `kube::Client` in process, beside kube-fake-client.

use std::process::Command;

use crate::{
    Result, path_in,
    row::{Figure::Time, Row, Target::Gains},
    servers,
    workload::{self, Costs},
};

pub fn compare() -> Result {
    let peer = Command::new(path_in("PODSIM_FAKE_CLIENT")?).output()?;
    if !peer.status.success() {
        return Err(String::from_utf8_lossy(&peer.stderr).into());
    }
    let theirs: Costs = serde_json::from_slice(&peer.stdout)?;
    let ours = workload::measure(async || Ok(servers::in_process()))?;
    let row = |verb, ours, theirs, gain| {
        let work = format!("{verb} 1,000 pods in process");
        Row::new(&work, Time(ours), ("kube-fake-client", Time(theirs)), Gains(gain))
    };
    Ok(vec![
        row("create", ours.create, theirs.create, 1.0),
        row("get", ours.get, theirs.get, 1.6),
        row("list", ours.list, theirs.list, 1.6),
    ])
}
