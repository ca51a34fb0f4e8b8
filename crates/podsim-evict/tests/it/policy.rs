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

fn notes(text: &str) -> String {
    let objects = [node("a"), node("b"), pod("web", "a", "1")];
    let plan = text.parse::<Policy>().unwrap().plan(&snapshot(&objects)).unwrap();
    plan.notes.iter().flat_map(|it| [&it.subject, ": ", &it.text, "\n"]).collect()
}

#[test]
fn what_a_policy_says_to_no_effect_is_named_in_each_plan() {
    let (sound, enabled) = (policy_text(OLD, "", ""), "{deschedule: {enabled: [PodLifeTime]}}");
    let classes = "podProtections: {config: {PodsWithPVC: {protectedStorageClasses: [{name: a}]}}}";
    let low = "{thresholds: {cpu: 20}, targetThresholds: {cpu: 50}, evictionLimits: {node: 0}}";
    let cases = [
        (sound[..sound.find("profiles").unwrap()].to_owned(), "profiles: there is no profile"),
        (sound.replace(enabled, "{}"), "profiles[0].plugins: this profile enables no strategy"),
        (
            sound.replace(enabled, "{}"),
            "policy warning: profiles[0].pluginConfig[1].name: `PodLifeTime` is configured but not \
             enabled, so it does not run; list it under `plugins.deschedule.enabled`",
        ),
        (
            sound.replace("pluginConfig:", "pluginConfig:\n  - {name: RemoveDuplicates}"),
            "`RemoveDuplicates` is configured but not enabled, so it does not run; list it under \
             `plugins.balance.enabled`",
        ),
        (sound.replace("enabled:", "disabled:"), "`PodLifeTime` is configured but disabled"),
        (
            sound.replace("{deschedule", "{balance: {disabled: [PodLifeTime]}, deschedule"),
            "plugins.balance: `PodLifeTime` still runs",
        ),
        (policy_text(OLD, classes, ""), "protectedStorageClasses: this protects nothing"),
        (policy_text(OLD, "nodeSelector: zone=a", ""), "only `nodeFit` reads this"),
        (policy_text(OLD, "minReplicas: 1", ""), "minReplicas: 1 protects nothing"),
        (policy_text(OLD, "", "nodeSelector: zone=c"), "nodeSelector: this matches no node"),
        (policy_text(("LowNodeUtilization", low), "", ""), "evictionLimits.node: 0 lets no pod go"),
        (
            policy_text(("RemovePodsViolatingNodeTaints", "{includedTaints: []}"), "", ""),
            "includedTaints: an empty list lets no taint count",
        ),
        (
            policy_text(("RemoveFailedPods", "{namespaces: {include: [shoq]}}"), "", ""),
            "RemoveFailedPods: its `namespaces` and `labelSelector` leave out every pod",
        ),
    ];
    for (text, expected) in cases {
        assert!(notes(&text).contains(expected), "{text}\n{}", notes(&text));
    }
    assert_eq!(notes(&sound), "");
}

#[test]
fn a_policy_without_a_strategy_is_idle_and_its_warnings_have_lines() {
    let sound = policy_text(OLD, "", "");
    let idle: Policy = sound.replace("enabled: [PodLifeTime]", "").parse().unwrap();
    assert_eq!(idle.warnings().iter().map(|it| it.line).collect::<Vec<_>>(), [7, 8]);
    assert!(idle.is_idle() && !sound.parse::<Policy>().unwrap().is_idle());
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
