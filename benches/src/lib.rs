//! Benchmarks of podsim.
