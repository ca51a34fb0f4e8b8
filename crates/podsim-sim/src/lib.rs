//! Internal to podsim: one simulated run, with its seed, faults, code under test and history.
