//! The last requests that the API server took for wrong. One of them may explain a failure.

use std::{collections::BTreeMap, ops::ControlFlow, sync::Arc};

use parking_lot::Mutex;
use podsim_kube::duration;

use crate::{CallRecord, Entry, InstanceId, Oracle, Progress, State, faults::Verb};

const MOST_KEPT: usize = 3;
/// A write may miss an object that has just gone, but not this often.
const STUBBORN_MISSES: u32 = 3;

#[derive(Clone, Default)]
pub(crate) struct Refusals(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    last: Vec<CallRecord>,
    /// How often each write was answered with 404.
    misses: BTreeMap<(InstanceId, String), u32>,
}

impl Refusals {
    pub fn notes(&self) -> Vec<String> {
        let note = |CallRecord { at, instance, request, code, message, .. }: &CallRecord| {
            let (at, controller) = (duration::format(*at), &instance.controller);
            let message = message.as_deref().unwrap_or("no such path; is its CRD applied?");
            format!("at {at} controller {controller} asked to {request}, and got {code}: {message}")
        };
        self.0.lock().last.iter().map(note).collect()
    }
}

impl Oracle for Refusals {
    fn observe(&mut self, entry: &Entry, _: &State) -> Progress {
        if let Entry::Request(call) = entry
            && let seen = &mut *self.0.lock()
            && seen.is_a_mistake(call)
        {
            seen.last.retain(|earlier| {
                earlier.request != call.request
                    || earlier.instance.controller != call.instance.controller
            });
            seen.last.push(call.clone());
            seen.last.drain(..seen.last.len().saturating_sub(MOST_KEPT));
        }
        ControlFlow::Continue(())
    }
}

impl Seen {
    /// Whether this is an answer that no correct controller gets in its ordinary work.
    fn is_a_mistake(&mut self, call: &CallRecord) -> bool {
        match (call.verb, call.code) {
            // Most often a CustomResourceDefinition is missing.
            (None, 404 | 405 | 501) | (Some(_), 400 | 403 | 415 | 422) => true,
            (Some(Verb::Create | Verb::Update | Verb::Patch), 404) => {
                let key = (call.instance.clone(), call.request.clone());
                let misses = self.misses.entry(key).or_default();
                *misses += 1;
                *misses >= STUBBORN_MISSES
            }
            _ => false,
        }
    }
}
