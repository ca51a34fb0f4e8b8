//! A Job's pod, and what the pod failure policy makes of it.

use std::ops::Deref;

use k8s_openapi::{
    api::{
        batch::v1::{JobSpec, PodFailurePolicyRule},
        core::v1::Pod,
    },
    jiff::Timestamp,
};
use podsim_apiserver::{Meta, Object, ResourceId};
use podsim_kube::any_version::text;
use podsim_kube::pod;

use super::FINALIZER;
use crate::{
    controllers::common::{Child, Member, Phase},
    frame::{Key, Observed, time},
};

pub(super) const INDEX: &str = "batch.kubernetes.io/job-completion-index";
pub(super) const INDEX_FAILURES: &str = "batch.kubernetes.io/job-index-failure-count";
pub(super) const INDEX_IGNORED_FAILURES: &str =
    "batch.kubernetes.io/job-index-ignored-failure-count";

pub(super) struct Attempt {
    member: Member,
    pub index: Option<usize>,
    /// The earlier failures of its index that counted, and those that did not.
    pub failures: u32,
    pub ignored_failures: u32,
    /// The restarts of all its containers.
    pub all_restarts: usize,
    /// When it ended, as near as its status tells.
    pub ended: Timestamp,
    /// The containers that exited with an error, and their codes.
    errors: Vec<(String, i32)>,
    /// Each condition's type and status, once it has failed.
    conditions: Vec<(String, String)>,
}

/// What a pod's failure means for its Job.
pub(super) enum Blame {
    Count,
    Ignore,
    FailIndex,
    FailJob { message: String },
}

impl Blame {
    pub fn counts(&self) -> bool {
        !matches!(self, Self::Ignore)
    }
}

impl Child for Attempt {
    const RESOURCE: ResourceId = ResourceId::PODS;

    fn read(change: &Observed) -> Option<Self> {
        let (member, pod) = (Member::read(change)?, change.pod()?);
        let number = |key: &str| pod.metadata.annotations.as_ref()?.get(key)?.parse::<u32>().ok();
        let containers = || pod::app_statuses(pod).iter().chain(pod::init_statuses(pod));
        let exits = containers()
            .filter_map(|status| Some((&status.name, pod::terminated(status)?.exit_code)));
        let conditions = pod::conditions(pod).iter().filter(|_| member.phase == Phase::Failed);
        Some(Self {
            index: number(INDEX).and_then(|index| index.try_into().ok()),
            failures: number(INDEX_FAILURES).unwrap_or(0),
            ignored_failures: number(INDEX_IGNORED_FAILURES).unwrap_or(0),
            all_restarts: containers()
                .map(|status| usize::try_from(status.restart_count).unwrap_or(0))
                .sum(),
            ended: ended(pod, &change.object.meta),
            errors: exits
                .filter(|(_, code)| *code != 0)
                .map(|(name, code)| (name.clone(), code))
                .collect(),
            conditions: conditions
                .map(|condition| (condition.type_.clone(), condition.status.clone()))
                .collect(),
            member,
        })
    }

    fn object(&self) -> &Object {
        &self.object
    }
}

fn ended(pod: &Pod, meta: &Meta) -> Timestamp {
    let finished = |status| Some(pod::terminated(status)?.finished_at.as_ref()?.0);
    let exits: Option<Vec<_>> = pod::app_statuses(pod).iter().map(finished).collect();
    let exited = exits.filter(|exits| !exits.is_empty()).and_then(|exits| {
        exits.into_iter().chain(pod::init_statuses(pod).iter().filter_map(finished)).max()
    });
    let unready = pod::condition(pod, "Ready").filter(|ready| ready.status == "False");
    let grace = meta.deletion_grace_period_seconds.unwrap_or(0);
    exited
        .or_else(|| Some(unready?.last_transition_time.as_ref()?.0))
        .or_else(|| Some(time::after_secs(meta.deletion_timestamp?, grace.saturating_neg())))
        .unwrap_or(meta.creation_timestamp)
}

impl Deref for Attempt {
    type Target = Member;

    fn deref(&self) -> &Member {
        &self.member
    }
}

impl Attempt {
    /// Whether it has yet to be counted.
    pub fn is_tracked(&self) -> bool {
        is_tracked(&self.object.meta)
    }

    /// The action of the first rule that matches.
    pub fn blame(&self, job: &JobSpec) -> Blame {
        for (index, rule) in
            job.pod_failure_policy.iter().flat_map(|policy| &policy.rules).enumerate()
        {
            let Some(evidence) = self.evidence(rule) else { continue };
            return match rule.action.as_str() {
                "Ignore" => Blame::Ignore,
                "FailIndex" => Blame::FailIndex,
                "FailJob" => Blame::FailJob {
                    message: format!("{evidence} matching FailJob rule at index {index}"),
                },
                _ => Blame::Count,
            };
        }
        Blame::Count
    }

    fn evidence(&self, rule: &PodFailurePolicyRule) -> Option<String> {
        let pod = Key::of(&self.object);
        if let Some(codes) = &rule.on_exit_codes {
            let (container, code) = self.errors.iter().find(|(container, code)| {
                codes.container_name.as_ref().is_none_or(|only| only == container)
                    && codes.values.contains(code) == (codes.operator == "In")
            })?;
            return Some(format!(
                "Container {container} for pod {pod} failed with exit code {code}"
            ));
        }
        let (type_, _) = self.conditions.iter().find(|(type_, status)| {
            rule.on_pod_conditions
                .iter()
                .flatten()
                .any(|pattern| pattern.type_ == *type_ && text(&pattern.status) == status)
        })?;
        Some(format!("Pod {pod} has condition {type_}"))
    }
}

pub(super) fn is_tracked(pod: &Meta) -> bool {
    pod.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
}
