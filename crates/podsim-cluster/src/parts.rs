//! The list of what runs in a cluster.

use crate::{
    BuiltIn, ClusterConfig, controllers,
    frame::{Component, Context, EventExpiry},
    invariants::Invariants,
    kubelet::Kubelets,
    scheduler::Scheduler,
    unmodelled::Unmodelled,
};

/// The components of one cluster. Those that [`Cluster`](crate::Cluster) calls have a field.
pub(crate) struct Parts {
    pub kubelets: Kubelets,
    pub invariants: Invariants,
    others: Vec<Box<dyn Component>>,
}

impl Parts {
    pub fn new(config: ClusterConfig, cx: &Context) -> Self {
        let mut others: Vec<Box<dyn Component>> =
            vec![Box::new(EventExpiry::new(&cx.server)), Box::new(Unmodelled)];
        for part in BuiltIn::ALL.iter().filter(|part| !config.disabled.contains(part)) {
            others.extend(controllers::components(*part, &cx.server));
            if *part == BuiltIn::Scheduler {
                others.push(Box::new(Scheduler::new(&cx.server, config.seed)));
            }
        }
        Self { kubelets: Kubelets::new(&config, cx), invariants: Invariants::new(&config), others }
    }

    /// Every component, in the order in which they take turns.
    pub fn all(&mut self) -> impl Iterator<Item = &mut (dyn Component + 'static)> {
        let kubelets: &mut dyn Component = &mut self.kubelets;
        self.others.iter_mut().map(Box::as_mut).chain([kubelets, &mut self.invariants])
    }

    #[cfg(test)]
    pub fn push(&mut self, component: impl Component + 'static) {
        self.others.push(Box::new(component));
    }
}
