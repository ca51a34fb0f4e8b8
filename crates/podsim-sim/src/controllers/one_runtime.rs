//! Stands in for `runtimes` where podsim cannot keep a second runtime on virtual time.

use futures::future::BoxFuture;
use tokio::runtime::{Builder, Runtime};

use super::Running;

pub(super) fn spawn(future: BoxFuture<'static, Result<(), String>>, pod: &super::Pod) -> Running {
    Running { exit: Box::pin(pod.pause.clone().around(future)), kill: Box::new(|| {}) }
}

pub(crate) fn host<T>(
    runtime: &Runtime,
    _new_builder: impl Fn() -> Builder + 'static,
    body: impl Future<Output = T>,
) -> T {
    runtime.block_on(body)
}

pub(crate) fn prepare_host(_: &mut Builder) {}
