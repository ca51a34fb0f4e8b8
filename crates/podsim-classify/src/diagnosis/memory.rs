//! The memory limits that apply to a container and to a sandbox.

use k8s_openapi::api::core::v1::{Pod, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource;
use podsim_kube::{Quantity, pod};

use super::Evidence;
use super::container::Container;

pub(super) struct Limit<'a> {
    pub amount: &'a resource::Quantity,
    /// Where the resources stand that hold it.
    path: String,
}

impl<'a> Limit<'a> {
    /// The container's own, or else the pod's.
    pub fn of(container: &Container<'a>, pod: &'a Pod) -> Option<Self> {
        match container.spec.and_then(|spec| limit_in(&spec.resources)) {
            Some(amount) => Some(Self { amount, path: container.spec_path("resources") }),
            None => Some(Self { amount: shared(pod)?, path: ".spec.resources".to_owned() }),
        }
    }

    pub fn bytes(&self) -> i64 {
        bytes(self.amount)
    }

    pub fn cite(&self) -> Evidence {
        Evidence::pod(format!("{}.limits.memory", self.path), self.amount.0.as_str())
    }
}

/// In bytes, and at most. The pod as a whole has a limit only if each container has one.
pub(super) fn of_sandbox(pod: &Pod) -> Option<i64> {
    shared(pod).map(bytes).or_else(|| {
        let mut all = pod::init_containers(pod).iter().chain(pod::app_containers(pod));
        let sum = all.try_fold(0_i64, |sum, container| {
            Some(sum.saturating_add(bytes(limit_in(&container.resources)?)))
        });
        sum.filter(|sum| *sum > 0)
    })
}

fn shared(pod: &Pod) -> Option<&resource::Quantity> {
    limit_in(&pod.spec.as_ref()?.resources)
}

fn limit_in(resources: &Option<ResourceRequirements>) -> Option<&resource::Quantity> {
    resources.as_ref()?.limits.as_ref()?.get("memory")
}

fn bytes(amount: &resource::Quantity) -> i64 {
    Quantity::of(amount).units()
}
