//! Internal to podsim: the Kubernetes vocabulary that its crates share.
