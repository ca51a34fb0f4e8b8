//! Whom each strategy chooses.

use podsim_evict::{Metrics, Obstacle, Policy, Usage};
use serde_json::{Value, json};

use crate::support::*;

const SPREAD: (&str, &str) = ("RemovePodsViolatingTopologySpreadConstraint", "{}");
const RELIEVE: (&str, &str) =
    ("LowNodeUtilization", "{thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}");
const PACK: (&str, &str) = ("HighNodeUtilization", "{thresholds: {cpu: 30}}");

fn tainted(node: Value) -> Value {
    with(node, [("/spec/taints", json!([{"key": "k", "value": "v", "effect": "NoSchedule"}]))])
}

fn bare(pod: Value) -> Value {
    with(pod, [("/metadata/ownerReferences", json!([]))])
}

#[test]
fn only_untolerated_taints_that_are_not_excluded_count() {
    let tolerant =
        with(pod("db", "a", "1"), [("/spec/tolerations", json!([{"operator": "Exists"}]))]);
    let objects = [tainted(node("a")), node("b"), pod("web", "a", "1"), tolerant];
    let name = "RemovePodsViolatingNodeTaints";
    assert_eq!(victims((name, "{}"), "", &objects), "web");
    assert_eq!(victims((name, "{excludedTaints: [k=v]}"), "", &objects), "");
    assert_eq!(victims((name, "{includedTaints: []}"), "", &objects), "");
}

#[test]
fn a_preference_is_followed_only_to_a_node_that_would_take_the_pod() {
    let preferred = "preferredDuringSchedulingIgnoredDuringExecution";
    let term = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]});
    let affinity = json!({preferred: [{"weight": 1, "preference": term}]});
    let web = with(pod("web", "a", "1"), [("/spec/affinity/nodeAffinity", affinity)]);
    let args = format!("{{nodeAffinityType: [{preferred}]}}");
    let strategy = ("RemovePodsViolatingNodeAffinity", args.as_str());
    assert_eq!(victims(strategy, "", &[node("a"), node("b"), web.clone()]), "web");
    assert_eq!(victims(strategy, "", &[node("a"), tainted(node("b")), node("c"), web]), "");
}

#[test]
fn a_conflict_costs_one_pod_however_long_it_takes_to_go() {
    let term = json!([{"topologyKey": "host", "labelSelector": {"matchLabels": {"app": "db"}}}]);
    let key = "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let [one, two] = ["db-1", "db-2"].map(|name| with(pod(name, "a", "1"), [(key, term.clone())]));
    let strategy = ("RemovePodsViolatingInterPodAntiAffinity", "{}");
    assert_eq!(victims(strategy, "", &[node("a"), node("b"), one.clone(), two.clone()]), "db-1");
    assert_eq!(victims(strategy, "", &[node("a"), node("b"), terminating(one), two]), "");
}

#[test]
fn the_pod_with_most_restarts_goes_first() {
    let restarted = |name, count: u32| {
        let status = json!([{"name": "main", "image": "", "imageID": "", "ready": true, "restartCount": count}]);
        with(pod(name, "a", "1"), [("/status/containerStatuses", status)])
    };
    let objects = [node("a"), restarted("few", 2), restarted("just", 3), restarted("many", 9)];
    let strategy = ("RemovePodsHavingTooManyRestarts", "{podRestartThreshold: 3}");
    assert_eq!(victims(strategy, "", &objects), "many just");
}

#[test]
fn clean_up_needs_no_node_and_can_wait_from_the_failure() {
    let failed = with(pod("job-1", "", "1"), [("/status/phase", "Failed".into())]);
    let just_now = json!([{"type": "Ready", "status": "False", "lastTransitionTime": NOW}]);
    let fresh = with(
        pod("job-2", "gone", "1"),
        [("/status/phase", "Failed".into()), ("/status/conditions", just_now)],
    );
    let objects = [failed, fresh, pod("web", "a", "1")];
    assert_eq!(victims(("RemoveFailedPods", "{}"), "nodeFit: true", &objects), "job-1 job-2");
    assert_eq!(
        victims(("RemoveFailedPods", "{minSecondsSinceFailure: 60}"), "", &objects),
        "job-1"
    );
}

#[test]
fn each_node_keeps_its_share_of_duplicates() {
    let pods = (1..=9).map(|number| pod(&format!("web-{number}"), "a", "0"));
    let objects: Vec<_> = ["a", "b", "c"].map(node).into_iter().chain(pods).collect();
    assert_eq!(plan(("RemoveDuplicates", "{}"), "", &objects).evictions.len(), 6);
}

fn spread_over(sizes: &[usize], max_skew: u32) -> Vec<Value> {
    let constraint = json!([{
        "maxSkew": max_skew, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}},
    }]);
    let mut objects = Vec::new();
    for (zone, size) in ["a", "b", "c", "d", "e", "f"].into_iter().zip(sizes) {
        let pods = (0..*size).map(|number| pod(&format!("web-{zone}{number}"), zone, "0"));
        objects.extend(
            pods.map(|pod| with(pod, [("/spec/topologySpreadConstraints", constraint.clone())])),
        );
        objects.push(node(zone));
    }
    objects
}

#[test]
fn spreading_goes_on_until_the_skew_is_allowed() {
    let cases: [(&[usize], u32, usize); 8] = [
        // These three are not the fewest moves, but the descheduler makes as many.
        (&[0, 0, 4], 1, 3),
        (&[0, 0, 9], 3, 5),
        (&[0, 0, 12], 3, 7),
        (&[2, 3, 5, 5, 7, 8], 1, 5),
        (&[0, 0, 6], 1, 4),
        (&[0, 3], 1, 1),
        (&[0, 4, 4], 2, 2),
        (&[2, 3], 1, 0),
    ];
    for (sizes, max_skew, moves) in cases {
        assert_eq!(
            plan(SPREAD, "", &spread_over(sizes, max_skew)).evictions.len(),
            moves,
            "{sizes:?}"
        );
    }
}

#[test]
fn spreading_takes_the_lowest_priority_and_counts_protected_pods() {
    let mut objects = spread_over(&[3, 0], 1);
    objects[1]["spec"]["priority"] = (-1).into();
    assert_eq!(victims(SPREAD, "", &objects), "web-a1");
    objects.extend(["web-x", "web-y"].map(|name| bare(pod(name, "b", "0"))));
    assert_eq!(victims(SPREAD, "", &objects), "");
}

#[test]
fn a_busy_node_sheds_only_pods_that_a_destination_has_room_for() {
    let mut objects = [node("a"), node("b"), pod("big", "a", "2100m"), pod("small", "a", "1")];
    assert_eq!(victims(RELIEVE, "", &objects), "small");
    objects[2] = terminating(objects[2].clone());
    assert_eq!(victims(RELIEVE, "", &objects), "");
}

#[test]
fn measurements_take_the_place_of_requests() {
    let args = "{thresholds: {cpu: 20}, targetThresholds: {cpu: 50}, metricsUtilization: {source: KubernetesMetrics}}";
    let text =
        policy_text((RELIEVE.0, args), "", "metricsProviders: [{source: KubernetesMetrics}]");
    let cpu = |millicores| Usage { millicores, bytes: 0 };
    let mut metrics = Metrics::default();
    metrics.nodes.extend([("a".into(), cpu(3000)), ("b".into(), cpu(100))]);
    metrics.pods.insert(("shop".into(), "web-2".into()), cpu(1500));
    let mut snapshot =
        snapshot(&[node("a"), node("b"), pod("web-1", "a", "0"), pod("web-2", "a", "0")]);
    snapshot.metrics = Some(metrics);
    let plan = text.parse::<Policy>().unwrap().plan(&snapshot).unwrap();
    assert_eq!(plan.evictions.iter().map(|it| &it.name).collect::<Vec<_>>(), ["web-2"]);
}

#[test]
fn an_idle_node_is_emptied_whole_or_not_at_all() {
    let mut objects = [
        node("a"),
        node("b"),
        pod("db", "b", "2"),
        pod("web-1", "a", "500m"),
        pod("web-2", "a", "500m"),
    ];
    assert_eq!(victims(PACK, "", &objects), "web-1 web-2");
    objects[4] = bare(objects[4].clone());
    let plan = plan(PACK, "", &objects);
    assert_eq!(plan.evictions, []);
    assert_eq!(plan.spared[0].obstacle, Obstacle::NodeStays("shop/web-2".into()));
}

/// It has been evicted, and its replacement has to wait for its name.
fn awaited(mut pod: Value) -> Value {
    pod["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet".into();
    terminating(pod)
}

#[test]
fn a_replacement_that_is_yet_to_come_counts_as_arriving() {
    let mut objects = spread_over(&[3, 0], 1);
    objects[0] = terminating(objects[0].clone());
    assert_eq!(victims(SPREAD, "", &objects), "web-a1");
    objects[0] = awaited(objects[0].clone());
    assert_eq!(victims(SPREAD, "", &objects), "");

    let mut objects = [node("a"), node("b"), pod("db-1", "a", "3"), pod("db-2", "a", "3")];
    assert_eq!(victims(OLD, "nodeFit: true", &objects), "db-1");
    objects[2] = awaited(objects[2].clone());
    assert_eq!(victims(OLD, "nodeFit: true", &objects), "");
}

#[test]
fn spreading_does_not_shuffle_pods_around_a_zone_that_takes_none() {
    let mut objects = spread_over(&[0, 2, 3], 1);
    objects[0]["spec"]["unschedulable"] = true.into();
    let strategy = (SPREAD.0, "{topologyBalanceNodeFit: true}");
    assert_eq!(victims(strategy, "", &objects), "");
}

#[test]
fn protected_duplicates_never_make_more_pods_go() {
    let crowd = |nodes: [&str; 4]| {
        let mut pods = [0, 1, 2, 3].map(|it| pod(&format!("web-{it}"), nodes[it], "0"));
        pods[2..].iter_mut().for_each(|pod| pod["spec"]["priority"] = 100.into());
        [&pods[..], &[node("a"), node("b")]].concat()
    };
    let (strategy, evictor) = (("RemoveDuplicates", "{}"), "priorityThreshold: {value: 100}");
    assert_eq!(victims(strategy, evictor, &crowd(["a", "a", "a", "a"])), "web-0");
    assert_eq!(victims(strategy, evictor, &crowd(["a", "a", "b", "b"])), "");
}

#[test]
fn pods_on_one_node_conflict_even_if_it_lacks_the_label() {
    let term = json!([{"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": "db"}}}]);
    let key = "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let db = |name, node| with(pod(name, node, "1"), [(key, term.clone())]);
    let objects = [node("a"), node("b"), db("db-1", "a"), db("db-2", "b"), db("db-3", "b")];
    assert_eq!(victims(("RemovePodsViolatingInterPodAntiAffinity", "{}"), "", &objects), "db-2");
}

#[test]
fn a_wildcard_toleration_answers_all_of_a_destinations_taints() {
    let taints = json!(["one", "two"].map(|key| json!({"key": key, "effect": "NoSchedule"})));
    let tolerant =
        with(pod("db", "a", "1"), [("/spec/tolerations", json!([{"operator": "Exists"}]))]);
    let idle = with(node("b"), [("/spec/taints", taints)]);
    assert_eq!(victims(RELIEVE, "", &[node("a"), idle, pod("api", "a", "1500m"), tolerant]), "db");
}
