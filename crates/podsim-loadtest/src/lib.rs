//! Load-test backends for Kubernetes, and their controller.
