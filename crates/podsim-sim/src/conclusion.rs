//! The end of a run: the last checks, and the report.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};

use crate::{Failure, FailureKind, Report, State, World, ending::Ending};

impl World {
    pub(crate) fn finish<T>(&self, outcome: Result<T, Failure>) -> Report<T> {
        if outcome.is_ok() {
            self.backend().hurry();
        }
        // An oracle that panics must not cost the run its report.
        if let Err(failure) = self.catching(|| self.history().catch_up()) {
            self.fail(failure);
        }
        let outcome = match self.limits().failure().or_else(|| self.backend().failure()) {
            Some(failure) => Err(failure),
            None => outcome,
        };
        let concluded = outcome.and_then(|value| {
            let ending = self.summarize()?;
            self.last_objection().map_or(Ok((value, ending)), Err)
        });
        let (outcome, ending) = match concluded {
            Ok((value, ending)) => (Ok(value), ending),
            Err(failure) => (Err(self.explain(failure)), None),
        };
        let report = Report {
            elapsed: self.clock().elapsed(),
            requests: self.limits().requests(),
            possible_faults: self.injector().possible(),
            coverage: self.injector().take_coverage(),
            warnings: self.warnings(),
            chance: self.controllers().chance.lock().clone(),
            idle: self.idle(),
            unmatched_behaviors: self.backend().unmatched_behaviors(),
            ending,
            ..self.report_so_far(outcome)
        };
        self.history().close();
        self.controllers().clear();
        self.0.ending.lock().take();
        report
    }

    /// The part of the report that another thread can take, while the run's own is stuck.
    pub(crate) fn report_so_far<T>(&self, outcome: Result<T, Failure>) -> Report<T> {
        let recorder = &self.history().recorder;
        Report {
            start: self.clock().epoch(),
            strikes: self.injector().strikes(),
            history: recorder.take(),
            secrets: recorder.secrets.clone(),
            ..Report::of(outcome)
        }
    }

    fn summarize(&self) -> Result<Option<Ending>, Failure> {
        let summarize = self.0.ending.lock().take();
        let summary =
            self.catching(|| summarize.map(|summarize| self.history().with_state(summarize)))?;
        let ending = |summary| Ending { summary, pace: self.0.pace };
        summary.transpose().map(|summary| summary.map(ending)).map_err(|error| {
            self.failure(FailureKind::Setup, format!("the ending's summary is not JSON: {error}"))
        })
    }

    fn catching<T>(&self, act: impl FnOnce() -> T) -> Result<T, Failure> {
        catch_unwind(AssertUnwindSafe(act)).map_err(|_| {
            let unknown = || self.failure(FailureKind::Panic(String::new()), "a check panicked");
            self.limits().failure().unwrap_or_else(unknown)
        })
    }

    fn last_objection(&self) -> Option<Failure> {
        if let Some(kind) = self.history().with_state(State::kind_read_in_vain) {
            let message = format!(
                "the test read `{kind}`, which the cluster never had, so it could not have failed"
            );
            let advice =
                "apply its CustomResourceDefinition, and check the type's group and plural";
            return Some(self.failure(FailureKind::NothingChecked, message).note(advice));
        }
        // A drawn fault may have taken the run another way.
        let may_miss =
            self.0.faults_may_miss || self.injector().strikes().iter().any(|it| it.drawn);
        let (what, cause) = self.unstruck_faults().next().filter(|_| !may_miss)?;
        Some(self.failure(FailureKind::UnstruckFault, format!("{what}: {cause}")))
    }

    fn unstruck_faults(&self) -> impl Iterator<Item = (String, String)> {
        self.injector().unstruck().into_iter().map(|(fault, matches)| {
            let cause = match matches {
                0 => "nothing matched it".to_owned(),
                1 => "it matched once".to_owned(),
                _ => format!("it matched {matches} times"),
            };
            (format!("the fault {fault} never struck"), cause)
        })
    }

    fn idle(&self) -> BTreeMap<String, String> {
        let controllers = self.unconnected_names().into_iter().map(|name| {
            (format!("controller {name} was not tested"), "it never made a request".to_owned())
        });
        controllers.chain(self.unstruck_faults()).chain(self.0.check_reads.idle_checks()).collect()
    }

    /// Adds what may be the cause of a failure.
    fn explain(&self, failure: Failure) -> Failure {
        let mut notes = Vec::new();
        // The error is the user's, and of any kube version, so only its text is known.
        if failure.message.contains("InferConfig") || failure.message.contains("infer config") {
            notes.push(
                "`Client::try_default()` looks for a real cluster; use the client that podsim \
                 hands to the controller"
                    .to_owned(),
            );
        }
        notes.extend(self.0.refusals.notes());
        notes.extend(self.controllers().notes.lock().iter().cloned());
        if matches!(failure.kind, FailureKind::Step(_) | FailureKind::Test | FailureKind::Deadlock)
        {
            notes.extend(self.hanging_reconcile(Duration::from_secs(30)));
            notes.extend(self.controllers().idlers(self.clock().elapsed()));
        }
        notes.retain(|note| *note != failure.message);
        notes.iter().fold(failure, Failure::note)
    }
}
