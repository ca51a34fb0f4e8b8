//! Internal to podsim: a Kubernetes API server in memory, as a tower service.
