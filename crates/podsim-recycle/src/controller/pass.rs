//! One pass over one pool: plan, read afresh what the plan asks for, act, and report.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream};
use kube::{Api, ResourceExt};
use tokio::time::Instant;

use super::{
    PoolController,
    actions::{self, Actor, Outcome},
    cache::Key,
    doubts::Doubts,
    events::Published,
    requests::{Requests, Result},
};
use crate::{
    model::{Pool, PoolPod, PoolStatus, Sandbox, until},
    plan::{Note, Plan, Snapshot},
};

/// Each round of reading can raise new doubts. After this many, the next pass takes them up.
const MOST_ROUNDS: usize = 4;
const TASKS_AT_ONCE: usize = 64;
/// One grant or return is several passes. The status waits this long, and is written once for all.
const STATUS_DELAY: Duration = Duration::from_millis(100);
const FIRST_BACK_OFF: Duration = Duration::from_millis(200);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

/// What the caches hold of one pool.
pub(super) struct Observed {
    pub pool: Option<Arc<Pool>>,
    pub pods: BTreeMap<String, Arc<PoolPod>>,
    pub sandboxes: BTreeMap<String, Arc<Sandbox>>,
}

/// What one pass leaves for the next. No decision about a loan rests on it.
#[derive(Debug, Default)]
pub(super) struct Memory {
    published: Published,
    doubts: Doubts,
    failures: u32,
    status_due: Option<Instant>,
}

impl Memory {
    pub fn is_empty(&self) -> bool {
        self.published.is_empty()
            && self.doubts.time_left().is_none()
            && self.failures == 0
            && self.status_due.is_none()
    }
}

/// Returns how long the pool may wait for its next pass, if nothing changes.
pub(super) async fn run(
    controller: &PoolController,
    (namespace, name): &Key,
    Observed { pool, pods, sandboxes }: Observed,
    memory: &mut Memory,
) -> Option<Duration> {
    let requests = Requests::new(&controller.client, namespace);
    let status_due = memory.status_due.take();
    memory.doubts.settle(|name| pods.contains_key(name));
    let mut outcome = match pool.filter(|pool| !pool.id.is_terminating) {
        Some(pool) => {
            let (reread, ready_deadline) = (Default::default(), controller.ready_deadline);
            let snapshot = Snapshot {
                pool: Arc::clone(&pool),
                pods,
                sandboxes,
                listed_at: None,
                reread,
                in_doubt: memory.doubts.names(),
                ready_deadline,
            };
            let (mut outcome, status) =
                with_pool(controller, &requests, snapshot, &mut memory.doubts).await;
            if pool.status.as_ref() != Some(&status) {
                let due = status_due.unwrap_or_else(|| Instant::now() + STATUS_DELAY);
                if due > Instant::now() {
                    outcome.wake_within(due - Instant::now());
                    memory.status_due = Some(due);
                } else if outcome.keep(requests.set_status(&pool.id, &status).await).is_none() {
                    memory.status_due = Some(due);
                }
            }
            outcome
        }
        None if sandboxes.is_empty() => Outcome::default(),
        None => without_pool(controller, &requests, name, &sandboxes).await,
    };
    let events = Api::namespaced(controller.client.clone(), namespace);
    outcome.is_unfinished |=
        memory.published.publish(&events, &outcome.notes, controller.now()).await;
    if outcome.is_unfinished {
        let factor = 2_u32.saturating_pow(memory.failures);
        outcome.wake_within(FIRST_BACK_OFF.saturating_mul(factor).min(LONGEST_BACK_OFF));
        memory.failures = memory.failures.saturating_add(1);
    } else {
        memory.failures = 0;
    }
    if let Some(left) = memory.doubts.time_left() {
        outcome.wake_within(left);
    }
    outcome.wait
}

/// Also returns the status that the pool should have.
async fn with_pool(
    controller: &PoolController,
    requests: &Requests,
    mut snapshot: Snapshot,
    doubts: &mut Doubts,
) -> (Outcome, PoolStatus) {
    let pool = Arc::clone(&snapshot.pool);
    let mut outcome = Outcome::default();
    let mut plan = Plan::of(&snapshot, controller.now());
    for _ in 0..MOST_ROUNDS {
        if plan.wants_pods {
            if outcome.keep(list_pods(requests, &mut snapshot).await).is_none() {
                break;
            }
        } else if !plan.wants_sandboxes.is_empty() {
            reread(requests, &mut snapshot, &plan, &mut outcome).await;
        } else {
            break;
        }
        plan = Plan::of(&snapshot, controller.now());
    }
    outcome.is_unfinished |= plan.wants_pods || !plan.wants_sandboxes.is_empty();

    let actor = Actor { controller, requests, pool: &pool };
    let tasks = plan.actions.iter().map(|action| actor.act(action).boxed()).collect();
    outcome.extend(together(tasks).await);
    doubts.raise(std::mem::take(&mut outcome.in_doubt));
    doubts.settle(|name| {
        snapshot.pods.contains_key(name) || outcome.created.iter().any(|it| it == name)
    });

    let mut mistakes = controller.strategy_named(&pool.strategy).mistakes(&pool.object);
    if !controller.strategies.contains_key(&pool.strategy) {
        let name = &pool.strategy;
        mistakes.push(format!("spec.recycleStrategy.type: there is no {name:?}; using Delete"));
    }
    let warning = |mistake: String| Note::warning(&pool.id, "InvalidStrategy", mistake);
    outcome.notes.extend(mistakes.into_iter().map(warning));
    let status = plan.status.clone();
    (conclude(controller, plan, outcome), status)
}

async fn without_pool(
    controller: &PoolController,
    requests: &Requests,
    name: &str,
    sandboxes: &BTreeMap<String, Arc<Sandbox>>,
) -> Outcome {
    let mut outcome = Outcome::default();
    // The pool may only be late, and then its watch event brings the next pass.
    let is_name = podsim_kube::names::dns_subdomain(name).is_empty();
    let found = if is_name { outcome.keep(requests.pool(name).await) } else { Some(None) };
    if !found.is_some_and(|pool| pool.is_none_or(|pool| pool.id.is_terminating)) {
        // Or that event never comes, if the pool is deleted while its watch is down.
        outcome.is_unfinished = true;
        return outcome;
    }
    let plan = Plan::without_pool(name, sandboxes.values(), controller.now());
    let tasks = plan.actions.iter().map(|action| actions::end(requests, action).boxed()).collect();
    for result in together(tasks).await {
        outcome.keep(result);
    }
    conclude(controller, plan, outcome)
}

fn conclude(controller: &PoolController, mut plan: Plan, mut outcome: Outcome) -> Outcome {
    outcome.notes.append(&mut plan.notes);
    if let Some(time) = plan.wake {
        outcome.wake_within(until(time, controller.now()).max(Duration::from_millis(1)));
    }
    outcome
}

async fn list_pods(requests: &Requests, snapshot: &mut Snapshot) -> Result {
    let list = requests.pods(&snapshot.pool.id.name).await?;
    snapshot.pods = list.iter().map(|pod| (pod.name_any(), Arc::new(PoolPod::read(pod)))).collect();
    snapshot.listed_at = Some(list.metadata.resource_version.unwrap_or_default());
    snapshot.reread.clear();
    Ok(())
}

async fn reread(requests: &Requests, snapshot: &mut Snapshot, plan: &Plan, outcome: &mut Outcome) {
    let names = &plan.wants_sandboxes;
    let answers = together(names.iter().map(|name| requests.sandbox(name).boxed()).collect()).await;
    for (name, answer) in names.iter().zip(answers) {
        match outcome.keep(answer) {
            Some(Some(sandbox)) => snapshot.sandboxes.insert(name.clone(), sandbox),
            Some(None) => snapshot.sandboxes.remove(name),
            None => continue,
        };
        snapshot.reread.insert(name.clone());
    }
}

/// Runs the tasks side by side, and gives their results in order.
pub(super) fn together<'a, T: Send + 'a>(tasks: Vec<BoxFuture<'a, T>>) -> BoxFuture<'a, Vec<T>> {
    stream::iter(tasks).buffered(TASKS_AT_ONCE).collect().boxed()
}
