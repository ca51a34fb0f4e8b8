//! The list of what runs in a cluster.

use k8s_openapi::jiff::Timestamp;

use crate::{
    BuiltIn, ClusterConfig, Invariant, controllers,
    frame::{Context, EventExpiry, Observed, Slot},
    invariants::Invariants,
    kubelet::Kubelets,
    scheduler::Scheduler,
    unmodelled,
};

/// Each with the name under which it can be disabled or held up, if it has one.
type Components = Vec<(Option<BuiltIn>, Slot)>;

/// The parts of one cluster. Those that [`Cluster`](crate::Cluster) calls have a field, and are
/// never parked.
pub(crate) struct Parts {
    pub kubelets: Kubelets,
    pub invariants: Invariants,
    components: Components,
}

impl Parts {
    pub fn new(config: ClusterConfig, cx: &Context) -> Self {
        let mut components = vec![
            (None, Slot::new(EventExpiry::default(), cx)),
            (None, Slot::new(controllers::Definitions::new(cx), cx)),
        ];
        for &part in BuiltIn::ALL.iter().filter(|part| !config.disabled.contains(part)) {
            let slots = match part {
                BuiltIn::Scheduler => vec![Slot::new(Scheduler::new(config.seed), cx)],
                _ => controllers::components(part, cx),
            };
            for (index, slot) in slots.into_iter().enumerate() {
                components
                    .push((Some(part), slot.known_as(&format!("{} {index}", part.name()), cx)));
            }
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
        let is_excused = |invariant| match invariant {
            // The Eviction API trusts a budget's status, however old that is.
            Invariant::DisruptionBudget => {
                slots_of(&mut self.components, BuiltIn::Disruption).any(Slot::is_held_up)
            }
            // A pod may be reported running before the one that made room is reported ended.
            Invariant::NodeCapacity => self.kubelets.is_late_report(change),
            _ => false,
        };
        self.invariants.observe(change, is_excused, cx);
    }

    /// When each part next works, in the order in which they take turns.
    pub fn due_times(&mut self, cx: &Context) -> impl Iterator<Item = Option<Timestamp>> {
        let components = self.components.iter_mut().map(|(_, slot)| slot.next_start(cx));
        components.chain(std::iter::once_with(|| self.kubelets.next_start(cx)))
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

    /// A part that is about to write, and waits to hear whether it is held up.
    pub fn asking(&self) -> Option<BuiltIn> {
        let component = self.components.iter().find(|(_, slot)| slot.is_asking());
        let kubelets = || self.kubelets.is_asking().then_some(BuiltIn::Kubelet);
        component.map_or_else(kubelets, |(part, _)| *part)
    }

    /// Lets the part that is [asking](Self::asking) write, or holds it up.
    pub fn answer(&mut self, part: BuiltIn, held_until: Option<Timestamp>, cx: &Context) {
        match part {
            BuiltIn::Kubelet => self.kubelets.answer(held_until, cx),
            _ => slots_of(&mut self.components, part).for_each(|it| it.answer(held_until, cx)),
        }
    }

    /// Whether this controller has done all that is due, with no write waiting or refused.
    pub fn is_at_rest(&mut self, part: BuiltIn, now: Timestamp) -> bool {
        slots_of(&mut self.components, part).all(|slot| !slot.is_held_up() && !slot.has_work(now))
    }

    #[cfg(test)]
    pub fn push(&mut self, slot: Slot) {
        self.components.push((None, slot));
    }
}

fn slots_of(components: &mut Components, part: BuiltIn) -> impl Iterator<Item = &mut Slot> {
    components.iter_mut().filter(move |(name, _)| *name == Some(part)).map(|(_, slot)| slot)
}
