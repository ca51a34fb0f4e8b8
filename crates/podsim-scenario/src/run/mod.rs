//! Plays a scenario in a world, whose cluster is simulated or real.
//!
//! The runner looks at every write, one at a time, and may lag behind the cluster within an
//! instant. After a step it has seen that step's own writes and no more, so an `expect` that
//! follows misses nothing of the cluster's reaction, however brief. That reaction takes time, so
//! controllers can race it. Only a step that acts has it completed first.

mod api;
mod apply;
mod edits;
mod evidence;
mod feed;
mod invariants;
mod lookout;
mod nodes;
mod steps;
mod waiting;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use podsim_apiserver::{Kinds, ResourceId};
use podsim_kube::time;
use podsim_sim::{Mask, World};

use crate::expect::{EventNote, Scene, Scope, Seen, Tally};
use crate::scenario::line_of;
use crate::{
    Action, Diagnostic, Failure, FailureKind, Journal, Origin, Refused, Registry, Scenario, Step,
};
use api::{Address, Api, Refusal};
use feed::Feed;
use invariants::Guard;
use lookout::Lookout;

/// The name that the writes of steps have in the history.
pub const STEP_WRITER: &str = "scenario";
/// How many writes each object adds to the budget. A pod's whole life takes about twenty.
const WRITES_PER_OBJECT: u64 = 50;

/// Why a step did not go through.
enum Stop {
    Refused(Refusal),
    Failed(Failure),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

type Verdict<T = ()> = Result<T, Failure>;

/// One run of one scenario.
pub struct Runner<'a> {
    scenario: &'a Scenario,
    registry: &'a Registry,
    world: &'a World,
    api: Api,
    feed: Feed,
    kinds: Kinds,
    objects: Seen,
    guards: Vec<Guard<'a>>,
    lookouts: Vec<Lookout<'a>>,
    /// What the `expect` in progress waits for.
    awaited: Option<Tally>,
    /// The values of `$NAME` and `$NAME.node`.
    kept: BTreeMap<String, String>,
    /// The index of the step in progress.
    step: Option<usize>,
    start: Timestamp,
    writes: u64,
    most_objects: u64,
    warnings: Vec<Diagnostic>,
    ignores_exit_codes: bool,
}

impl<'a> Runner<'a> {
    /// Takes stock of the cluster. The scenario's clock starts now.
    pub async fn new(
        scenario: &'a Scenario,
        registry: &'a Registry,
        world: &'a World,
        journal: Arc<Mutex<Journal>>,
    ) -> Self {
        world.await_due_work().await;
        let mut objects = Seen::hiding(journal.lock().secrets.clone());
        let mut feed = Feed::open(world, journal).await;
        while let Some(change) = feed.pop() {
            objects.apply(&change, EventNote::of(&change).as_ref());
        }
        let mut runner = Self {
            scenario,
            registry,
            world,
            api: Api::new(world.client_named(STEP_WRITER)),
            feed,
            kinds: Kinds::new(Default::default(), [crate::sink::kind()]),
            most_objects: objects.count(),
            objects,
            guards: Guard::all_of(scenario),
            lookouts: Lookout::all_of(scenario),
            awaited: None,
            kept: BTreeMap::new(),
            step: None,
            start: world.clock().now(),
            writes: 0,
            warnings: Vec::new(),
            ignores_exit_codes: false,
        };
        runner.discover();
        runner
    }

    /// The scenario's clock started earlier, at `start`.
    #[must_use]
    pub fn counting_from(self, start: Timestamp) -> Self {
        Self { start, ..self }
    }

    /// An `exec` passes whatever its exit code. On a real node, `kill 1` can die with its container.
    #[must_use]
    pub fn ignoring_exit_codes(self) -> Self {
        Self { ignores_exit_codes: true, ..self }
    }

    /// Objects may have come and gone before it began to look.
    #[must_use]
    pub fn joining_late(mut self) -> Self {
        self.lookouts.iter_mut().for_each(|lookout| lookout.needs_its_subject = false);
        self
    }

    /// The sink whose messages this run's expectations see.
    pub fn sink(&self) -> crate::Sink {
        self.feed.sink.clone()
    }

    /// Takes every step, until one fails or an invariant is broken.
    pub async fn play(&mut self) -> Verdict {
        self.take(0..self.scenario.steps.len()).await
    }

    /// As [`play`](Self::play), for some of the scenario's steps.
    pub async fn take(&mut self, steps: Range<usize>) -> Verdict {
        let verdict = self.take_each(steps).await;
        self.without_secrets(verdict)
    }

    async fn take_each(&mut self, steps: Range<usize>) -> Verdict {
        self.check_invariants(self.start)?;
        let scenario = self.scenario;
        for (index, step) in steps.filter_map(|index| Some((index, scenario.steps.get(index)?))) {
            self.step = Some(index);
            if let Some(time) = step.action.time_allowed() {
                self.world.await_processes(time).await?;
            }
            if !matches!(step.action, Action::Wait(_) | Action::Expect(_)) {
                self.world.begin_step(|| format!("step {} ({})", index + 1, step.action.verb()));
            }
            let result = self.act(step).await;
            let warn = |message| Diagnostic::warning(scenario.places.step(index), message);
            self.warnings.extend(self.api.take_warnings().into_iter().map(warn));
            self.judge(step, result)?;
        }
        self.step = None;
        self.catch_up().await
    }

    /// Lets time pass after the last step, with the invariants still checked.
    pub async fn linger(&mut self, duration: Duration) -> Verdict {
        let verdict = self.pass_until(self.after(duration)).await;
        self.without_secrets(verdict)
    }

    /// Ends the run, also in the middle of a step. A check that was not made has not passed.
    pub async fn finish(&mut self) -> Verdict {
        let verdict = self.conclude().await;
        self.without_secrets(verdict)
    }

    async fn conclude(&mut self) -> Verdict {
        self.catch_up().await?;
        self.tick(self.now())?;
        let steps = &self.scenario.steps;
        let mut left = self.step.unwrap_or(steps.len())..steps.len();
        if let Some(index) = left.find(|index| !matches!(steps[*index].action, Action::Wait(_))) {
            let message = "the run was stopped before this step was through".to_owned();
            return Err(self.failure(
                FailureKind::NothingChecked,
                self.scenario.places.step(index),
                self.now(),
                message,
            ));
        }
        if let Some(Diagnostic { origin, message, help, .. }) =
            self.lookouts.iter().find_map(|it| it.impossibility(&self.objects))
        {
            let failure = self.failure(FailureKind::NothingChecked, origin, self.now(), message);
            return Err(Failure { help: help.map(Into::into), ..failure });
        }
        self.conclude_invariants()
    }

    /// What the API server has warned of, and the steps that may have been refused by mistake.
    pub fn take_warnings(&mut self) -> Vec<Diagnostic> {
        let mut warnings = std::mem::take(&mut self.warnings);
        warnings.iter_mut().for_each(|warning| warning.hide(&self.objects.secrets));
        warnings
    }

    /// The checks that have had nothing to look at. Ask only after a run that has passed.
    pub fn idle_checks(&self) -> Vec<Diagnostic> {
        let mut idle: Vec<_> =
            self.lookouts.iter().filter_map(|it| it.doubt(&self.objects)).collect();
        idle.iter_mut().for_each(|warning| warning.hide(&self.objects.secrets));
        idle
    }

    fn without_secrets(&self, verdict: Verdict) -> Verdict {
        verdict.map_err(|mut failure| {
            // A Secret that the server refused is known only from the scenario.
            self.scenario.masked(&self.objects.secrets, Mask::Plain);
            failure.hide(&self.objects.secrets);
            failure
        })
    }

    fn judge(&mut self, step: &Step, result: Result<(), Stop>) -> Verdict {
        let refusal = match (result, step.refused) {
            (Err(Stop::Failed(failure)), _) => return Err(failure),
            (Ok(()), Refused::No) | (_, Refused::Maybe) => return Ok(()),
            (Err(Stop::Refused(refusal)), Refused::Yes) => {
                self.warnings.extend(doubt_about(&refusal, self.step_origin()));
                return Ok(());
            }
            (Ok(()), _) => {
                let verb = step.action.verb();
                return Err(
                    self.step_failure(format!("`{verb}` was accepted, but should be refused"))
                );
            }
            (Err(Stop::Refused(refusal)), Refused::With(code)) if refusal.code == Some(code) => {
                return Ok(());
            }
            (Err(Stop::Refused(refusal)), _) => refusal,
        };
        let verb = step.action.verb();
        let code = refusal.code.map(|code| format!(" with {code}")).unwrap_or_default();
        let instead = if let Refused::With(wanted) = step.refused {
            format!(", not {wanted}")
        } else {
            String::new()
        };
        let mut failure =
            self.step_failure(format!("`{verb}` was refused{code}{instead}: {}", refusal.message));
        if refusal.origin.place().is_some() {
            failure.origin = refusal.origin;
        }
        failure.help = refusal.help.map(Into::into);
        Err(failure)
    }

    /// A failure of the step in progress.
    fn step_failure(&self, message: String) -> Failure {
        let step = self.step.map(|index| &self.scenario.steps[index]);
        let kind = FailureKind::Step(step.map(line_of).unwrap_or_default());
        self.failure(kind, self.step_origin(), self.now(), message)
    }

    fn step_origin(&self) -> Origin {
        self.step.map(|index| self.scenario.places.step(index)).unwrap_or_default()
    }

    fn failure(
        &self,
        kind: FailureKind,
        origin: Origin,
        at: Timestamp,
        message: String,
    ) -> Failure {
        Failure { origin, ..Failure::new(kind, self.since_start(at), message) }
    }

    fn over_budget(&self, message: String, key: &str) -> Failure {
        let help = Some(format!("if that is meant, raise it with `budget: {{{key}: ...}}`").into());
        Failure { help, ..self.failure(FailureKind::Loop, self.step_origin(), self.now(), message) }
    }

    fn now(&self) -> Timestamp {
        self.world.clock().now()
    }

    fn after(&self, duration: Duration) -> Timestamp {
        time::after(self.now(), duration)
    }

    fn since_start(&self, at: Timestamp) -> Duration {
        at.duration_since(self.start).unsigned_abs()
    }

    fn scene(&self) -> Scene<'_> {
        Scene { objects: &self.objects, registry: self.registry, now: self.now() }
    }

    /// Learns of new kinds. Those that are gone stay known, so that their objects can be absent.
    fn discover(&mut self) {
        let served = self.world.backend().kinds();
        let gone = self.kinds.iter().filter(|known| served.iter().all(|it| it.id != known.id));
        self.kinds = Kinds::new(served.version, served.iter().chain(gone).cloned());
        self.bind_tallies();
    }

    fn bind_tallies(&mut self) {
        let scene = Scene {
            objects: &self.objects,
            registry: self.registry,
            now: self.world.clock().now(),
        };
        let tallies = self.guards.iter_mut().map(|guard| &mut guard.tally).chain(&mut self.awaited);
        // The kind that a word has come to mean, unless it is bound to that or keeps what it has.
        let new_kind = |word: &str, scope: Option<&Scope>| {
            let kind = self.kinds.resolve(word)?;
            scope.is_none_or(|it| it.kind.yields_its_names() && kind.is_custom).then_some(kind)
        };
        for tally in tallies {
            if let Some(kind) = new_kind(&tally.subject().kind, tally.scope()) {
                tally.bind(
                    Scope::new(tally.subject(), kind, &self.scenario.cluster.namespace),
                    scene,
                );
            }
        }
        for lookout in &mut self.lookouts {
            let subject = &lookout.expectation.subject;
            if let Some(kind) = new_kind(&subject.kind, lookout.scope.as_ref()) {
                lookout.bind(
                    Scope::new(subject, kind, &self.scenario.cluster.namespace),
                    &self.objects,
                );
            }
        }
    }

    /// Looks at the next pending write.
    fn advance(&mut self) -> Verdict {
        let Some(change) = self.feed.pop() else { return Ok(()) };
        let event = EventNote::of(&change);
        self.objects.apply(&change, event.as_ref());
        let scene = Scene { objects: &self.objects, registry: self.registry, now: change.at };
        for tally in self.guards.iter_mut().map(|guard| &mut guard.tally).chain(&mut self.awaited) {
            tally.observe(&change, event.as_ref(), scene);
        }
        self.lookouts.iter_mut().for_each(|lookout| lookout.observe(&change));
        if change.object.resource == ResourceId::CUSTOM_RESOURCE_DEFINITIONS {
            self.discover();
        }
        self.check_invariants(change.at)?;
        self.writes += 1;
        self.most_objects = self.most_objects.max(self.objects.count());
        let budget = self.scenario.budget.writes;
        if self.writes > budget.saturating_add(self.most_objects * WRITES_PER_OBJECT) {
            return Err(self.over_budget(
                format!("the run has used up its budget of {budget} writes"),
                "writes",
            ));
        }
        Ok(())
    }

    fn advance_by(&mut self, writes: usize) -> Verdict {
        for _ in 0..writes {
            self.advance()?;
        }
        Ok(())
    }

    /// Looks at all that has happened by now, and at the cluster's reactions to it.
    async fn catch_up_with_reactions(&mut self) -> Verdict {
        self.world.complete_reactions().await;
        self.catch_up().await
    }

    /// Looks at all that has happened by now.
    async fn catch_up(&mut self) -> Verdict {
        self.world.await_due_work().await;
        self.feed.pull();
        self.advance_by(self.feed.len())
    }
}

/// A warning if `refused: true` is met by what any misspelt name would bring about.
fn doubt_about(refusal: &Refusal, origin: Origin) -> Option<Diagnostic> {
    let lacks_container = refusal.message.contains("is not valid for pod");
    let code = refusal.code.filter(|_| refusal.is_not_found() || lacks_container)?;
    let message = format!("this was refused only for what it names: {}", refusal.message);
    let help = format!("check the spelling; if that is meant, write `refused: {code}`");
    Some(Diagnostic::warning(origin, message).help(help))
}
