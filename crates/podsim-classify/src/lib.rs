//! Says what state a Kubernetes pod is in, and why.
