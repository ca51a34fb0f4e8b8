//! Follows the watches, and starts a pass for each pool that is due. One pool never has two at once.
//!
//! `kube::runtime::Controller` would not do: a pool that is gone still needs passes, to let its
//! sandboxes go.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    sync::Arc,
    time::Duration,
};

use futures::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream, FuturesUnordered},
};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Resource,
    api::{ApiResource, DynamicObject},
    runtime::{WatchStreamExt, watcher},
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep_until};

use super::{
    PoolController,
    cache::{Cache, Key},
    pass::{self, Memory, Observed},
};
use crate::model::{self, Pool, PoolPod, Sandbox, keys};

/// How many pools have a pass at once.
const PASSES_AT_ONCE: usize = 16;
/// A longer wait ends early, with a pass that finds nothing to do.
const LONGEST_SLEEP: Duration = Duration::from_hours(24);

enum Change {
    Pool(Box<watcher::Event<DynamicObject>>),
    Sandbox(Box<watcher::Event<DynamicObject>>),
    Pod(Box<watcher::Event<Pod>>),
}

struct Driver {
    controller: Arc<PoolController>,
    pools: Cache<Pool>,
    sandboxes: Cache<Sandbox>,
    pods: Cache<PoolPod>,
    due: BTreeMap<Key, Instant>,
    busy: BTreeSet<Key>,
    memories: BTreeMap<Key, Memory>,
}

type Passes = FuturesUnordered<BoxFuture<'static, (Key, Memory, Option<Duration>)>>;

pub(super) async fn run(controller: Arc<PoolController>) {
    let mut changes = changes(&controller);
    let mut passes = Passes::new();
    let mut driver = Driver {
        controller,
        pools: Cache::new(),
        sandboxes: Cache::new(),
        pods: Cache::new(),
        due: BTreeMap::new(),
        busy: BTreeSet::new(),
        memories: BTreeMap::new(),
    };
    loop {
        let next = driver.start_passes(&mut passes);
        tokio::select! {
            biased;
            Some((pool, memory, wait)) = passes.next() => driver.finish(pool, memory, wait),
            Some(batch) = changes.next() => driver.observe(batch),
            () = sleep_until(next) => {}
        }
    }
}

fn changes(controller: &PoolController) -> BoxStream<'static, Vec<Change>> {
    let client = || controller.client.clone();
    let custom = |resource: ApiResource| match &controller.namespace {
        Some(namespace) => Api::namespaced_with(client(), namespace, &resource),
        None => Api::all_with(client(), &resource),
    };
    let pods = match &controller.namespace {
        Some(namespace) => Api::namespaced(client(), namespace),
        None => Api::all(client()),
    };
    let all = watcher::Config::default;
    let watches = [
        watch(custom(model::pools()), all(), Change::Pool),
        watch(custom(model::sandboxes()), all(), Change::Sandbox),
        watch(pods, all().labels(keys::POOL_NAME), Change::Pod),
    ];
    stream::select_all(watches).ready_chunks(256).boxed()
}

fn watch<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static>(
    api: Api<K>,
    config: watcher::Config,
    wrap: fn(Box<watcher::Event<K>>) -> Change,
) -> BoxStream<'static, Change> {
    let events = watcher(api, config).default_backoff().filter_map(move |event| {
        let event = event.inspect_err(|error| tracing::warn!(%error, "a watch failed"));
        std::future::ready(event.ok().map(|event| wrap(Box::new(event))))
    });
    events.boxed()
}

impl Driver {
    fn observe(&mut self, changes: Vec<Change>) {
        for change in changes {
            let is_new_list = matches!(&change, Change::Pod(event) if matches!(**event, watcher::Event::InitDone));
            let mut touched = match change {
                Change::Pool(event) => self.pools.apply(*event, Pool::read),
                Change::Sandbox(event) => self.sandboxes.apply(*event, |it| Sandbox::read(&it)),
                Change::Pod(event) => self.pods.apply(*event, |it| PoolPod::read(&it)),
            };
            // A pod may have come and gone while the watch was down, and no event will tell of it.
            if is_new_list {
                touched.extend(self.pools.pools().cloned());
            }
            for pool in touched {
                self.schedule(pool, Duration::ZERO);
            }
        }
    }

    fn schedule(&mut self, pool: Key, wait: Duration) {
        let at = Instant::now() + wait.min(LONGEST_SLEEP);
        let due = self.due.entry(pool).or_insert(at);
        *due = at.min(*due);
    }

    /// Starts those that are due, longest waiting first, and returns when the next one is.
    fn start_passes(&mut self, passes: &mut Passes) -> Instant {
        let now = Instant::now();
        if !(self.pools.is_filled && self.sandboxes.is_filled && self.pods.is_filled) {
            return now + LONGEST_SLEEP;
        }
        while self.busy.len() < PASSES_AT_ONCE {
            let waiting = self.due.iter().filter(|(pool, _)| !self.busy.contains(*pool));
            match waiting.min_by_key(|(_, at)| **at).map(|(pool, at)| (pool.clone(), *at)) {
                Some((pool, at)) if at <= now => self.start(pool, passes),
                Some((_, at)) => return at,
                None => break,
            }
        }
        now + LONGEST_SLEEP
    }

    fn start(&mut self, key: Key, passes: &mut Passes) {
        self.due.remove(&key);
        self.busy.insert(key.clone());
        let observed = Observed {
            pool: self.pools.of(&key).into_values().next(),
            pods: self.pods.of(&key),
            sandboxes: self.sandboxes.of(&key),
        };
        let mut memory = self.memories.remove(&key).unwrap_or_default();
        let controller = Arc::clone(&self.controller);
        let pass = async move {
            let wait = pass::run(&controller, &key, observed, &mut memory).await;
            (key, memory, wait)
        };
        passes.push(pass.boxed());
    }

    fn finish(&mut self, pool: Key, memory: Memory, wait: Option<Duration>) {
        self.busy.remove(&pool);
        if !memory.is_empty() {
            self.memories.insert(pool.clone(), memory);
        }
        if let Some(wait) = wait {
            self.schedule(pool, wait);
        }
    }
}
