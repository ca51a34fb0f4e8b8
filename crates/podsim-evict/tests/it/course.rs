//! No move of a plan takes another one back.

use podsim_evict::{Obstacle, Plan, Policy};
use serde_json::{Value, json};

use crate::support::*;

const SPREAD: (&str, &str) = (
    "RemovePodsViolatingTopologySpreadConstraint",
    "{constraints: [DoNotSchedule, ScheduleAnyway]}",
);
const SOFT: &str = "ScheduleAnyway";

/// Each node with this many pods, which are spread over zones as `by_zone` says, and softly over hosts.
fn spread(layout: &[(&str, usize)], by_zone: &str) -> Vec<Value> {
    let constraints = json!([("zone", by_zone), ("host", SOFT)].map(|(key, kind)| json!({
        "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": kind,
        "labelSelector": {"matchLabels": {"app": "web"}},
    })));
    let mut objects = Vec::new();
    for (name, count) in layout {
        let pods = (0..*count).map(|number| pod(&format!("web-{name}{number}"), name, "0"));
        objects.extend(
            pods.map(|it| with(it, [("/spec/topologySpreadConstraints", constraints.clone())])),
        );
        objects.push(node(name));
    }
    objects
}

const LOPSIDED: [(&str, usize); 4] = [("a1", 2), ("b1", 2), ("b2", 1), ("b3", 1)];

#[test]
fn one_soft_constraint_is_not_met_at_the_cost_of_another() {
    let plan = plan(SPREAD, "", &spread(&LOPSIDED, SOFT));
    assert_eq!(plan.evictions, []);
    assert_eq!(plan.spared[0].obstacle, Obstacle::Unbalances("host".into()));
    // Nor does the next cycle go the other way.
    assert_eq!(
        victims(SPREAD, "", &spread(&[("a1", 3), ("b1", 1), ("b2", 1), ("b3", 1)], SOFT)),
        ""
    );
}

#[test]
fn a_hard_constraint_is_met_at_the_cost_of_a_soft_one() {
    assert_eq!(victims(SPREAD, "", &spread(&LOPSIDED, "DoNotSchedule")), "web-b10");
}

#[test]
fn soft_constraints_that_agree_are_both_met() {
    let heap = spread(&[("a1", 4), ("a2", 0), ("b1", 0), ("b2", 0)], SOFT);
    assert_eq!(victims(SPREAD, "", &heap), "web-a10 web-a11 web-a12");
}

#[test]
fn pods_that_only_prefer_to_be_spread_are_remarked_on() {
    let plan = plan((SPREAD.0, "{}"), "", &spread(&[("a1", 4), ("b1", 0)], SOFT));
    assert!(plan.evictions.is_empty() && plan.notes[0].text.contains("`constraints`"), "{plan:?}");
}

/// The plan of two strategies, each in a profile of its own.
fn both(first: (&str, &str), second: (&str, &str), objects: &[Value]) -> Plan {
    let second = policy_text(second, "", "");
    let text = policy_text(first, "", &second[second.find("- name").unwrap()..]);
    text.parse::<Policy>().unwrap().plan(&snapshot(objects)).unwrap()
}

fn nodes(plan: &Plan) -> Vec<&str> {
    plan.evictions.iter().filter_map(|it| it.node.as_deref()).collect()
}

#[test]
fn a_node_is_not_both_filled_and_emptied() {
    let relieve = ("LowNodeUtilization", "{thresholds: {cpu: 20}, targetThresholds: {cpu: 50}}");
    let pack = ("HighNodeUtilization", "{thresholds: {cpu: 30}}");
    let objects =
        [node("a"), node("b"), pod("api", "a", "1"), pod("db", "a", "2"), pod("web", "b", "500m")];
    for (first, second, vacated) in [(relieve, pack, "a"), (pack, relieve, "b")] {
        let plan = both(first, second, &objects);
        assert_eq!(nodes(&plan), [vacated]);
        assert_eq!(plan.spared[0].obstacle, Obstacle::Undoes);
    }
}

#[test]
fn no_pod_is_thinned_out_of_the_node_to_which_its_sibling_is_sent() {
    let preferred = "preferredDuringSchedulingIgnoredDuringExecution";
    let term = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]});
    let affinity = json!({preferred: [{"weight": 1, "preference": term}]});
    let web = |(name, node)| {
        with(pod(name, node, "0"), [("/spec/affinity/nodeAffinity", affinity.clone())])
    };
    let pods = [("web-1", "a"), ("web-2", "b"), ("web-3", "b"), ("web-4", "b")].map(web);
    let objects = [&pods[..], &[node("a"), node("b")]].concat();
    let (args, thin) = (format!("{{nodeAffinityType: [{preferred}]}}"), ("RemoveDuplicates", "{}"));
    assert_eq!(victims(thin, "", &objects), "web-2");
    assert_eq!(nodes(&both(("RemovePodsViolatingNodeAffinity", &args), thin, &objects)), ["a"]);
}

#[test]
fn no_pod_is_sent_to_the_node_that_its_sibling_has_to_leave() {
    let mut objects = spread(&[("a1", 1), ("b1", 4)], SOFT);
    objects[1]["spec"] = json!({"taints": [{"key": "spot", "effect": "PreferNoSchedule"}]});
    let taints = ("RemovePodsViolatingNodeTaints", "{includePreferNoSchedule: true}");
    assert_eq!(victims(SPREAD, "", &objects), "web-b10");
    assert_eq!(nodes(&both(taints, SPREAD, &objects)), ["a1"]);
}

#[test]
fn no_duplicate_is_meant_for_a_node_that_is_given_up() {
    let objects = [
        node("a"),
        node("b"),
        pod("db-1", "a", "1"),
        pod("db-2", "a", "1"),
        pod("web", "b", "500m"),
    ];
    let (pack, thin) =
        (("HighNodeUtilization", "{thresholds: {cpu: 30}}"), ("RemoveDuplicates", "{}"));
    assert_eq!(victims(thin, "", &objects), "db-1");
    assert_eq!(nodes(&both(pack, thin, &objects)), ["b"]);
}
