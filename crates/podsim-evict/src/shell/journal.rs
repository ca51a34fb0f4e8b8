//! Keeps what has been spent of the limits in a ConfigMap, so that a restart gets no fresh ones.
//!
//! Evictions are written down before they are sent, and only over the version that was read. So a
//! crash can waste some of a limit, but neither it nor a second instance can pass one.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Client;
use kube::api::{Api, PostParams};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;

use super::Cause;
use crate::Choice;
use crate::memory::{Charge, TIME_TO_START};

const KEY: &str = "evictions.json";
const VERSION: u64 = 1;

/// Where the journal is, and for how long an eviction counts.
pub(super) struct Shelf {
    pub namespace: String,
    pub name: String,
    pub window: SignedDuration,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u64,
    /// Makes each write a change. One that changed nothing would go unnoticed by another instance.
    writes: u64,
    evictions: Vec<Charge>,
}

impl Contents {
    fn read(text: &str) -> Result<Self, String> {
        let damaged = |error| format!("`{KEY}` is damaged, and can be deleted: {error}");
        let contents: Value = serde_json::from_str(text).map_err(damaged)?;
        if contents["version"].as_u64() > Some(VERSION) {
            return Err(format!("`{KEY}` is from a later release"));
        }
        serde_json::from_value(contents).map_err(damaged)
    }
}

/// The journal, as one cycle has it open.
pub(super) struct Journal {
    api: Api<ConfigMap>,
    stored: ConfigMap,
    writes: u64,
    now: Timestamp,
    window: SignedDuration,
    earlier: Vec<Charge>,
    /// What this cycle has written.
    own: Vec<Charge>,
}

impl Journal {
    pub async fn open(client: &Client, shelf: &Shelf, now: Timestamp) -> Result<Self, Cause> {
        let api = Api::<ConfigMap>::namespaced(client.clone(), &shelf.namespace);
        let mut stored = api.get_opt(&shelf.name).await?.unwrap_or_default();
        stored.metadata.name = Some(shelf.name.clone());
        let text = stored.data.as_ref().and_then(|data| data.get(KEY));
        let (writes, mut earlier) = match text.map(|text| Contents::read(text)).transpose()? {
            Some(contents) => (contents.writes, contents.evictions),
            None => (0, Vec::new()),
        };
        // Past the window, an entry still tells of a request that may go on in the background.
        let kept_for = shelf.window.saturating_add(TIME_TO_START);
        earlier.retain(|charge| now.duration_since(charge.time()) < kept_for);
        Ok(Self { api, stored, writes, now, window: shelf.window, earlier, own: Vec::new() })
    }

    pub fn earlier(&self) -> &[Charge] {
        &self.earlier
    }

    /// The evictions of earlier cycles that still count.
    pub fn charges(&self) -> Vec<Charge> {
        let counts = |charge: &&Charge| self.now.duration_since(charge.time()) < self.window;
        self.earlier.iter().filter(counts).cloned().collect()
    }

    /// Makes `pods` all that this cycle is charged for.
    pub async fn write(&mut self, pods: Vec<&Choice>, deadline: Duration) -> Result<(), Cause> {
        let charge = |pod: &Choice| Charge {
            uid: pod.uid.clone(),
            namespace: pod.namespace.clone(),
            node: pod.node.clone(),
            at: self.now.as_millisecond(),
        };
        let own: Vec<_> = pods.into_iter().map(charge).collect();
        if own == self.own {
            return Ok(());
        }
        // A pod that is asked for again keeps only its later entry.
        let mut evictions = [&own[..], &self.earlier].concat();
        evictions.sort_by_key(|charge| std::cmp::Reverse(charge.at));
        let mut seen = BTreeSet::new();
        evictions.retain(|charge| seen.insert((charge.uid.clone(), charge.node.clone())));
        self.writes = self.writes.wrapping_add(1);
        let contents = Contents { version: VERSION, writes: self.writes, evictions };
        let mut next = self.stored.clone();
        next.data.get_or_insert_default().insert(KEY.to_owned(), serde_json::to_string(&contents)?);
        let (meta, params) = (&next.metadata, PostParams::default());
        self.stored = match meta.name.as_ref().filter(|_| meta.resource_version.is_some()) {
            Some(name) => timeout(deadline, self.api.replace(name, &params, &next)).await??,
            None => timeout(deadline, self.api.create(&params, &next)).await??,
        };
        self.own = own;
        Ok(())
    }
}
