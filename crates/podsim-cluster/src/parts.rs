//! The list of what runs in a cluster.

use k8s_openapi::jiff::Timestamp;

use crate::{
    BuiltIn, ClusterConfig, controllers,
    frame::{Context, EventExpiry, Observed, Slot},
    invariants::Invariants,
    kubelet::Kubelets,
    scheduler::Scheduler,
    unmodelled,
};

/// The parts of one cluster. Those that [`Cluster`](crate::Cluster) calls have a field, and are
/// never parked.
pub(crate) struct Parts {
    pub kubelets: Kubelets,
    pub invariants: Invariants,
    /// Each with the name under which it can be disabled, if it has one.
    components: Vec<(Option<BuiltIn>, Slot)>,
}

impl Parts {
    pub fn new(config: ClusterConfig, cx: &Context) -> Self {
        let mut components = vec![(None, Slot::new(EventExpiry::default(), cx))];
        for &part in BuiltIn::ALL.iter().filter(|part| !config.disabled.contains(part)) {
            let slots = match part {
                BuiltIn::Scheduler => vec![Slot::new(Scheduler::new(config.seed), cx)],
                _ => controllers::components(part, cx),
            };
            components.extend(slots.into_iter().map(|slot| (Some(part), slot)));
        }
        Self {
            kubelets: Kubelets::new(&config, cx),
            invariants: Invariants::new(&config),
            components,
        }
    }

    pub fn observe(&mut self, change: &Observed, cx: &Context) {
        unmodelled::warn_of(change, cx);
        for (_, slot) in &mut self.components {
            slot.observe(change, cx);
        }
        self.kubelets.observe(change, cx);
        let are_budgets_stale = self.is_held_up(BuiltIn::Disruption);
        self.invariants.observe(change, are_budgets_stale, cx);
    }

    /// When each part next has work, in the order in which they take turns.
    pub fn due_times(&mut self) -> impl Iterator<Item = Option<Timestamp>> {
        let components = self.components.iter_mut().map(|(_, slot)| slot.next_due());
        components.chain(std::iter::once_with(|| self.kubelets.next_due()))
    }

    /// Has the part at this place in [`Self::due_times`] do one unit of work.
    pub fn work(&mut self, index: usize, cx: &Context) {
        match self.components.get_mut(index) {
            Some((_, slot)) => slot.work(cx),
            None => self.kubelets.work(cx),
        }
    }

    /// Goes on with every write that waits.
    pub fn resume(&mut self, cx: &Context) {
        for (_, slot) in &mut self.components {
            slot.resume(cx);
        }
        self.kubelets.resume_writes(cx);
    }

    /// Whether a write of this controller waits, or has been refused and not yet made.
    pub fn is_held_up(&mut self, part: BuiltIn) -> bool {
        self.components.iter_mut().any(|(name, slot)| *name == Some(part) && slot.is_held_up())
    }

    #[cfg(test)]
    pub fn push(&mut self, slot: Slot) {
        self.components.push((None, slot));
    }
}
