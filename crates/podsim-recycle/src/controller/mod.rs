//! The pool controller: its settings, and the shell that carries out plans.

mod actions;
mod cache;
mod doubts;
mod driver;
mod events;
mod pass;
mod requests;
mod turn;

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use k8s_openapi::jiff::Timestamp;
use kube::{Client, api::DynamicObject};

use self::turn::Turns;
use crate::{
    Delete, Error, Handler, Noop, Request, Restart, Status,
    handler::{LONGEST_STEP, Now, wall_clock},
};

/// Keeps every `Pool` warm, and lends its pods to the `BatchSandbox`es that name it.
#[must_use = "nothing happens before `run`"]
pub struct PoolController {
    client: Client,
    namespace: Option<String>,
    strategies: BTreeMap<String, Box<dyn Strategy>>,
    ready_deadline: Duration,
    clock: Box<Now>,
    turns: Turns,
}

impl PoolController {
    /// A controller for all namespaces, with the strategies `Delete`, `Restart` and `Noop`.
    pub fn new(client: Client) -> Self {
        let restart = Restart::new(client.clone());
        let bare = Self {
            client,
            namespace: None,
            strategies: BTreeMap::new(),
            ready_deadline: Duration::from_mins(5),
            clock: Box::new(wall_clock),
            turns: Turns::default(),
        };
        bare.strategy("Delete", Delete).strategy("Restart", restart).strategy("Noop", Noop)
    }

    /// Looks after this namespace alone.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Recycles with `handler` where `spec.recycleStrategy.type` is `name`.
    pub fn strategy(mut self, name: impl Into<String>, handler: impl Handler) -> Self {
        self.strategies.insert(name.into(), Box::new(handler));
        self
    }

    /// How long an idle pod may go without being Ready before it is replaced; 5 minutes by default.
    /// It must be longer than your pods take to start.
    pub fn ready_deadline(self, ready_deadline: Duration) -> Self {
        Self { ready_deadline, ..self }
    }

    /// Takes the time from `now`, and not from the system.
    pub fn clock(self, now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Box::new(now), ..self }
    }

    /// Runs for ever. Failures are logged and tried again. It is safe to drop at any point.
    pub async fn run(self) {
        driver::run(Arc::new(self)).await;
    }

    fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// A name that is not known acts as `Delete`, which is always safe.
    fn strategy_named(&self, name: &str) -> &dyn Strategy {
        match self.strategies.get(name) {
            Some(strategy) => strategy.as_ref(),
            None => &Delete,
        }
    }
}

impl fmt::Debug for PoolController {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolController")
            .field("namespace", &self.namespace)
            .field("strategies", &self.strategies.keys())
            .field("ready_deadline", &self.ready_deadline)
            .finish_non_exhaustive()
    }
}

/// A [`Handler`] of any type.
trait Strategy: Send + Sync {
    fn step<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<Status, Error>>;
    fn patience(&self) -> Duration;
    fn mistakes(&self, pool: &DynamicObject) -> Vec<String>;
}

impl<H: Handler> Strategy for H {
    fn step<'a>(&'a self, request: Request<'a>) -> BoxFuture<'a, Result<Status, Error>> {
        Box::pin(self.try_recycle(request))
    }

    fn patience(&self) -> Duration {
        self.longest_step().min(LONGEST_STEP)
    }

    fn mistakes(&self, pool: &DynamicObject) -> Vec<String> {
        self.check(pool)
    }
}
