//! Reliable delivery of what became of Kubernetes pods, with the evidence.
