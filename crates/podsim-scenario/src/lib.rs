//! Internal to podsim: the scenario format and its runner.
