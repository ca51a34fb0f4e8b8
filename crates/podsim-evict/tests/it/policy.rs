//! Reading policies, with plugins of one's own too.

use podsim_evict::{Cycle, Plugins, Policy, Strategy};

use crate::support::*;

#[test]
fn a_mistake_gets_its_line_its_key_and_advice() {
    let low = "{thresholds: {cpu: 60}, targetThresholds: {cpu: 50}}";
    let cases = [
        (
            policy_text(OLD, "", "maxNoOfPodsToEvictTotals: 1"),
            "line 9: maxNoOfPodsToEvictTotals: unknown key; did you mean `maxNoOfPodsToEvictTotal`?",
        ),
        (
            policy_text(OLD, "", "maxNoOfPodsToEvictTotal: -1"),
            "line 9: maxNoOfPodsToEvictTotal: invalid value",
        ),
        (
            policy_text(OLD, "", "kind: DeschedulerPolicy"),
            "line 9: kind: this key is already given on line 2",
        ),
        (
            policy_text(OLD, "", "metricsProviders: [{source: Prometheus}]"),
            "Prometheus is not supported",
        ),
        (
            policy_text(OLD, "labelSelector: {matchLabel: {a: b}}", ""),
            "line 6: profiles[0].pluginConfig[0].args.labelSelector.matchLabel: unknown key",
        ),
        (
            policy_text(
                OLD,
                "ignorePvcPods: true, podProtections: {extraEnabled: [PodsWithPVC]}",
                "",
            ),
            "cannot stand beside",
        ),
        (policy_text(("PodLifetime", "{}"), "", ""), "did you mean `PodLifeTime`?"),
        (policy_text(("PodLifeTime", "{}"), "", ""), "give this, `states`"),
        (policy_text(("LowNodeUtilization", low), "", ""), "below its `thresholds` value"),
        (policy_text(OLD, "", "").replace("{deschedule", "{balance"), "belongs under `deschedule`"),
        (
            policy_text(("HighNodeUtilization", "{thresholds: {CPU: 9}}"), "", ""),
            "did you mean `cpu`?",
        ),
        (
            policy_text(("HighNodeUtilization", "{evictableNamespaces: {include: [a]}}"), "", ""),
            "only `exclude` is allowed",
        ),
        ("[]".to_owned(), "this must be a mapping"),
    ];
    for (text, expected) in cases {
        let error = text.parse::<Policy>().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_disabled_plugin_does_not_run() {
    let text = policy_text(OLD, "", "").replace("enabled:", "disabled: [PodLifeTime], enabled:");
    let plan = text.parse::<Policy>().unwrap().plan(&snapshot(&[pod("web", "a", "1")])).unwrap();
    assert_eq!(plan.evictions, []);
}

struct ByImage(Option<String>);

impl Strategy for ByImage {
    fn run(&self, cycle: &mut Cycle<'_>) {
        for pod in cycle.pods() {
            if pod.pod().spec.as_ref().is_some_and(|spec| spec.containers[0].image == self.0) {
                cycle.evict(pod, "its image is withdrawn");
            }
        }
    }
}

#[test]
fn a_strategy_of_ones_own_is_bound_by_the_limits() {
    let plugins = Plugins::default().deschedule("ByImage", |args| ByImage(args.require("image")));
    let text = policy_text(("ByImage", "{image: web}"), "", "maxNoOfPodsToEvictPerNode: 1");
    let objects =
        [node("a"), pod("api-1", "a", "1"), pod("web-1", "a", "1"), pod("web-2", "a", "1")];
    let plan = Policy::read(text.as_bytes(), &plugins).unwrap().plan(&snapshot(&objects)).unwrap();
    assert_eq!(plan.evictions.iter().map(|it| &it.name).collect::<Vec<_>>(), ["web-1"]);
    assert_eq!(plan.spared[0].obstacle.to_string(), "maxNoOfPodsToEvictPerNode is reached");
}
