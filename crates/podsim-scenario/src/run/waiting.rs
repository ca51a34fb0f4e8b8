//! The steps that take time: `wait` and `expect`.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::Object;
use podsim_kube::duration;
use serde_json::Value;

use super::{Address, Failure, Refusal, Runner, Stop, Verdict, time};
use crate::expect::{Scene, Tally};
use crate::{Check, Expect, Expectation};

/// A verdict that can change with no write is checked this often, or this many times in a long wait.
const TICK: Duration = Duration::from_secs(1);
const MOST_TICKS: u32 = 2_000;

/// What to watch an expectation for.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    /// That it holds, at the deadline at the latest.
    Holds,
    /// That it breaks, before the deadline.
    Breaks,
}

impl Runner<'_> {
    /// Lets time pass, looking at every write.
    pub(super) async fn pass_until(&mut self, deadline: Timestamp) -> Verdict {
        if deadline > self.end_of_time() {
            return Err(self.out_of_time());
        }
        let (from, tick) = (self.now(), self.tick_length(deadline));
        let mut stop = time::after(from, tick).min(deadline);
        loop {
            while self.feed.peek(stop).await.is_some() {
                self.advance()?;
            }
            // `wait: {until}` may name a time that has passed.
            if stop > from {
                self.tick(stop)?;
            }
            if stop == deadline {
                return Ok(());
            }
            stop = time::after(stop, tick).min(deadline);
        }
    }

    /// How often to look at the clock between now and `deadline`.
    fn tick_length(&self, deadline: Timestamp) -> Duration {
        let mut tallies = self.guards.iter().map(|guard| &guard.tally).chain(&self.awaited);
        let left = deadline.duration_since(self.now()).unsigned_abs();
        if tallies.any(Tally::changes_with_time) {
            TICK.max(left / MOST_TICKS)
        } else {
            Duration::MAX
        }
    }

    /// Looks again at all that time alone can change. Every write up to `now` has been seen.
    pub(super) fn tick(&mut self, now: Timestamp) -> Verdict {
        let scene = Scene { objects: &self.objects, registry: self.registry, now };
        let tallies = self.guards.iter_mut().map(|guard| &mut guard.tally).chain(&mut self.awaited);
        tallies.filter(|tally| tally.changes_with_time()).for_each(|tally| tally.tick(scene));
        self.check_invariants(now)
    }

    pub(super) async fn expect(&mut self, expect: &Expect) -> Result<(), Stop> {
        self.awaited = Some(Tally::new(self.with_kept_names(&expect.expectation)?));
        self.bind_tallies();
        let verdict = self.await_expectation(expect).await;
        self.awaited = None;
        Ok(verdict?)
    }

    async fn await_expectation(&mut self, expect: &Expect) -> Verdict {
        let mut deadline = self.after(expect.within);
        let mut since = self.watch(Until::Holds, deadline).await?;
        if since.is_none() && self.scenario.outlasts_faults() {
            let calm = self.world.calm();
            // It moves if a controller ends during a fault that lasts, and has to start again.
            let start = self.start;
            let extended = || time::after(time::after(start, calm.since()), expect.within);
            while since.is_none() && extended() > self.now() {
                deadline = extended();
                since = self.watch(Until::Holds, deadline).await?;
            }
        }
        if since.is_none() {
            // A reaction that is on its way when the time is up counts.
            self.world.backend().hurry();
            self.feed.pull();
            since = self.watch(Until::Holds, deadline).await?;
        }
        let Some(since) = since else {
            let within = duration::format(expect.within);
            return Err(self.unmet(format!("this did not hold within {within}"), expect));
        };
        if let Some(name) = &expect.keep_as {
            self.keep(name)?;
        }
        if expect.lasting.is_zero() {
            return Ok(());
        }
        let Some(broken) = self.watch(Until::Breaks, time::after(since, expect.lasting)).await?
        else {
            return Ok(());
        };
        let held = duration::format_millis(broken.duration_since(since).unsigned_abs());
        Err(self.unmet(
            format!("this held for {held}, not for {}", duration::format(expect.lasting)),
            expect,
        ))
    }

    /// When the awaited expectation came to hold or broke, if it did in time.
    async fn watch(&mut self, until: Until, deadline: Timestamp) -> Verdict<Option<Timestamp>> {
        let tick = self.tick_length(deadline);
        let last = deadline.min(self.end_of_time());
        let in_time = |at: Timestamp| until == Until::Holds || at < deadline;
        let (mut at, mut next_tick) = (self.now(), self.after(tick));
        self.read_logs(None).await;
        while self.awaited.as_ref().is_some_and(|tally| tally.holds() != (until == Until::Holds)) {
            if let Some(change) = self.feed.peek(next_tick.min(last)).await {
                let object = change.object.clone();
                at = change.at;
                if !in_time(at) {
                    return Ok(None);
                }
                self.advance()?;
                self.read_logs(Some(&object)).await;
            } else if next_tick <= last && in_time(next_tick) {
                (at, next_tick) = (next_tick, time::after(next_tick, tick));
                self.tick(at)?;
                self.read_logs(None).await;
            } else {
                return if last < deadline { Err(self.out_of_time()) } else { Ok(None) };
            }
        }
        Ok(Some(at))
    }

    /// Fetches the logs that the awaited expectation asks about: those of one pod, or of all.
    async fn read_logs(&mut self, only: Option<&Arc<Object>>) {
        let scene = Scene {
            objects: &self.objects,
            registry: self.registry,
            now: self.world.clock().now(),
        };
        let Some(tally) = &mut self.awaited else { return };
        let (Some((container, previous)), Some(scope)) =
            (tally.wanted_log(), tally.scope().cloned())
        else {
            return;
        };
        let pods = match only {
            Some(object) => tally.counts(object).then_some(object).into_iter().collect(),
            None => tally.members(scene),
        };
        for pod in pods {
            let log =
                self.api.log(&Address::of(&scope.kind, pod), container.as_deref(), previous).await;
            tally.set_log(pod, log.ok(), scene);
        }
    }

    /// Keeps the name, and the node, of the first object that passes.
    fn keep(&mut self, name: &str) -> Verdict {
        let passing =
            self.awaited.as_ref().map(|tally| tally.passing(self.scene())).unwrap_or_default();
        let living = passing.iter().find(|object| !object.meta.is_terminating());
        let Some(object) = living.or(passing.first()).map(|object| Arc::clone(object)) else {
            return Err(self
                .step_failure(format!("no object matches, so there is none to keep as `{name}`")));
        };
        self.kept.insert(name.to_owned(), object.meta.name.clone());
        match object.value()["spec"]["nodeName"].as_str() {
            Some(node) => self.kept.insert(format!("{name}.node"), node.to_owned()),
            None => self.kept.remove(&format!("{name}.node")),
        };
        Ok(())
    }

    fn with_kept_names(&self, expectation: &Expectation) -> Result<Expectation, Stop> {
        let mut expectation =
            Expectation { subject: self.resolved(&expectation.subject)?, ..expectation.clone() };
        for check in &mut expectation.checks {
            match check {
                Check::Node(node) => *node = self.name(node)?,
                Check::Match(partial) => self.put_kept_names(partial)?,
                _ => {}
            }
        }
        Ok(expectation)
    }

    /// Other text with a `$` stays as it is, since an object may well hold `$HOME`.
    fn put_kept_names(&self, value: &mut Value) -> Result<(), Refusal> {
        match value {
            Value::Object(fields) => fields.values_mut().try_for_each(|it| self.put_kept_names(it)),
            Value::Array(items) => items.iter_mut().try_for_each(|it| self.put_kept_names(it)),
            Value::String(text) => {
                if podsim_story::kept_name(text).is_some_and(|name| self.kept.contains_key(name)) {
                    *text = self.name(text)?;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn unmet(&self, message: String, expect: &Expect) -> Failure {
        let mut failure = self.step_failure(message);
        if let Some(tally) = &self.awaited {
            failure.evidence = self.evidence("expected", &expect.expectation, tally);
            failure.evidence.extend(self.closest_content(tally));
        }
        failure
    }

    /// Waits for a request that may take long, for as long as the run's budget lasts.
    pub(super) async fn within_budget(
        &self,
        request: impl Future<Output = Result<(), Refusal>>,
    ) -> Result<(), Stop> {
        let clock = self.world.clock();
        tokio::select! {
            biased;
            result = request => Ok(result?),
            () = clock.sleep_until(self.end_of_time()) => Err(self.out_of_time().into()),
        }
    }

    fn end_of_time(&self) -> Timestamp {
        time::after(self.start, self.scenario.budget.time)
    }

    fn out_of_time(&self) -> Failure {
        let budget = duration::format(self.scenario.budget.time);
        self.over_budget(format!("this goes beyond the run's budget of {budget}"), "time")
    }
}
