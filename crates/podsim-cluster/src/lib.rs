//! Internal to podsim: kubelets, a scheduler and the built-in controllers, on virtual time.
