//! Internal to podsim: scenarios on a real cluster.
