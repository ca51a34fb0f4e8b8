//! Keeps what has been spent of the limits in a ConfigMap, so that a restart gets no fresh ones.
//! It also keeps the moves of the last day, so that one which was undone is not tried again.
//!
//! Evictions are written down before they are sent, and only over the version that was read. So a
//! crash can waste some of a limit, but neither it nor a second instance can pass one.

use std::cmp::Reverse;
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
use crate::memory::{Charge, Move, TIME_TO_START};

const KEY: &str = "evictions.json";
const VERSION: u64 = 1;
/// A ConfigMap holds a mebibyte. Moves get what the evictions leave of this.
const MOST_BYTES: usize = 1_000_000;

/// Where the journal is, and which of its evictions count.
pub(super) struct Shelf {
    pub namespace: String,
    pub name: String,
    pub window: SignedDuration,
    pub sharing: Sharing,
}

/// Whose evictions within the window count against a cycle's limits.
pub(super) enum Sharing {
    AllCycles,
    /// Those of other instances. It holds the times at which this one's own cycles began.
    OtherInstances(BTreeSet<i64>),
}

/// Where the example's RBAC has it.
impl Default for Shelf {
    fn default() -> Self {
        Self {
            namespace: "kube-system".to_owned(),
            name: "podsim-evict".to_owned(),
            window: SignedDuration::from_mins(5),
            sharing: Sharing::OtherInstances(BTreeSet::new()),
        }
    }
}

impl Shelf {
    /// Notes that this instance has been charged for the cycle that began at `now`.
    pub fn claim(&mut self, now: Timestamp) {
        if let Sharing::OtherInstances(own) = &mut self.sharing {
            let now = now.as_millisecond();
            own.retain(|at| i128::from(now - at) < self.window.as_millis());
            own.insert(now);
        }
    }

    fn counts(&self, charge: &Charge, now: Timestamp) -> bool {
        now.duration_since(charge.time()) < self.window
            && !matches!(&self.sharing, Sharing::OtherInstances(own) if own.contains(&charge.at))
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    version: u64,
    /// Makes each write a change. One that changed nothing would go unnoticed by another instance.
    writes: u64,
    evictions: Vec<Charge>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    moves: Vec<Move>,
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
    /// The evictions of earlier cycles that count against the limits.
    pub charges: Vec<Charge>,
    /// The others, each of which may still tell of a request that goes on in the background.
    pub lapsed: Vec<Charge>,
    /// The moves of earlier cycles.
    pub moves: Vec<Move>,
    /// What this cycle has written.
    own: (Vec<Charge>, Vec<Move>),
}

impl Journal {
    pub async fn open(client: &Client, shelf: &Shelf, now: Timestamp) -> Result<Self, Cause> {
        let api = Api::<ConfigMap>::namespaced(client.clone(), &shelf.namespace);
        let mut stored = api.get_opt(&shelf.name).await.map_err(advise)?.unwrap_or_default();
        stored.metadata.name = Some(shelf.name.clone());
        let text = stored.data.as_ref().and_then(|data| data.get(KEY));
        let Contents { writes, mut evictions, mut moves, .. } =
            text.map(|text| Contents::read(text)).transpose()?.unwrap_or_default();
        let kept_for = shelf.window.saturating_add(TIME_TO_START);
        evictions.retain(|charge| now.duration_since(charge.time()) < kept_for);
        moves.retain(|it| it.is_recent(now));
        let (charges, lapsed) = evictions.into_iter().partition(|it| shelf.counts(it, now));
        Ok(Self { api, stored, writes, now, charges, lapsed, moves, own: Default::default() })
    }

    /// Makes `pods` all that this cycle is charged for, and `moves` all that it has moved. Returns
    /// for how many of the pods, from the first on, there was room.
    pub async fn write(
        &mut self,
        pods: Vec<&Choice>,
        moves: Vec<Move>,
        deadline: Duration,
    ) -> Result<usize, Cause> {
        let charge = |pod: &Choice| Charge {
            uid: pod.uid.clone(),
            namespace: pod.namespace.clone(),
            node: pod.node.clone(),
            at: self.now.as_millisecond(),
        };
        let mut room = MOST_BYTES.saturating_sub(self.charges.iter().map(size).sum());
        let own = (fitting(pods.into_iter().map(charge), &mut room), moves);
        if own != self.own {
            self.writes = self.writes.wrapping_add(1);
            let text = serde_json::to_string(&self.contents(&own.0, &own.1, room))?;
            self.store(text, deadline).await?;
            self.own = own;
        }
        Ok(self.own.0.len())
    }

    /// What no limit rests on is kept as far as there is `room`, the latest first.
    fn contents(&self, charges: &[Charge], moves: &[Move], mut room: usize) -> Contents {
        let lapsed = fitting(self.lapsed.iter().cloned(), &mut room);
        // A pod that is asked for again keeps only its later entry, and so does a move.
        let mut evictions = [charges, &self.charges, &lapsed].concat();
        evictions.sort_by_key(|charge| Reverse(charge.at));
        let mut seen = BTreeSet::new();
        evictions.retain(|charge| seen.insert((charge.uid.clone(), charge.node.clone())));
        let mut seen = BTreeSet::new();
        let moves = moves.iter().chain(&self.moves).filter(|it| seen.insert(it.site()));
        let moves = fitting(moves.cloned(), &mut room);
        Contents { version: VERSION, writes: self.writes, evictions, moves }
    }

    async fn store(&mut self, text: String, deadline: Duration) -> Result<(), Cause> {
        let mut next = self.stored.clone();
        next.data.get_or_insert_default().insert(KEY.to_owned(), text);
        let (meta, params) = (&next.metadata, PostParams::default());
        let written = match meta.name.as_ref().filter(|_| meta.resource_version.is_some()) {
            Some(name) => timeout(deadline, self.api.replace(name, &params, &next)).await?,
            None => timeout(deadline, self.api.create(&params, &next)).await?,
        };
        self.stored = written.map_err(advise)?;
        Ok(())
    }
}

/// The bytes that an entry takes in a list.
fn size(entry: &impl Serialize) -> usize {
    serde_json::to_vec(entry).map_or(0, |bytes| bytes.len() + 1)
}

/// The first entries, as many as there is room for.
fn fitting<T: Serialize>(entries: impl Iterator<Item = T>, room: &mut usize) -> Vec<T> {
    entries.take_while(|it| room.checked_sub(size(it)).map(|left| *room = left).is_some()).collect()
}

fn advise(error: kube::Error) -> Cause {
    match error {
        kube::Error::Api(status) if status.code == 403 => format!(
            "{}; make the ConfigMap and grant `get` and `update` on it, or name another with \
             `Descheduler::journal`",
            status.message
        )
        .into(),
        error => error.into(),
    }
}
