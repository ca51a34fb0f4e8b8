//! A Kubernetes cluster in memory, for testing controllers.
