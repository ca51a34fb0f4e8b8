//! How long a node takes over things. Where a real one varies, these lie inside its range.

use std::time::Duration;

/// The kubelet polls its runtime every second, so it learns of a change this much later on average.
/// A sync also waits for the first poll after the sync before it.
pub(super) const NOTICE: Duration = Duration::from_millis(500);
/// Setting up a pod's network.
pub(super) const CREATE_SANDBOX: Duration = Duration::from_secs(1);
/// Tearing it down.
pub(super) const STOP_SANDBOX: Duration = Duration::from_millis(500);
/// From the start of a sync until its containers can run.
pub(super) const LAUNCH: Duration = Duration::from_millis(500);
/// From the start of one container until the kubelet turns to the next; 0.1 to 0.2 s on a real node.
pub(super) const NEXT_CONTAINER: Duration = Duration::from_millis(150);
/// From a failed sync to the next; 10 to 15 s on a real node.
pub(super) const RETRY: Duration = Duration::from_secs(12);
/// From a sync to the result of the readiness probe that it prompts.
pub(super) const PROMPTED_PROBE: Duration = Duration::from_millis(100);
/// The least time between SIGTERM and SIGKILL.
pub(super) const LEAST_GRACE: Duration = Duration::from_secs(2);
/// How long one sync waits for volumes.
pub(super) const MOUNT_TIMEOUT: Duration = Duration::from_secs(123);
/// Between two heartbeats, and between two looks at the node's memory.
pub(super) const MONITOR_PERIOD: Duration = Duration::from_secs(10);
/// Until what was written to disk shows in the kubelet's statistics.
pub(super) const MEASURE_DISK: Duration = Duration::from_secs(20);
/// How long a node reports pressure after it has passed.
pub(super) const PRESSURE_LINGERS: Duration = Duration::from_secs(300);
/// How often the eviction manager looks whether its victim is gone.
pub(super) const AWAIT_VICTIM: Duration = Duration::from_secs(1);
