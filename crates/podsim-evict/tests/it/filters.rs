//! What keeps a chosen pod from going.

use podsim_evict::{Limit, Obstacle, Policy};
use serde_json::json;

use crate::support::*;

#[test]
fn the_evict_annotation_lifts_protections_but_not_for_static_or_terminating_pods() {
    let key = "descheduler.alpha.kubernetes.io/evict";
    let bare = |name| with(pod(name, "a", "1"), [("/metadata/ownerReferences", json!([]))]);
    let asking = |name| with(bare(name), [("/metadata/annotations", json!({key: ""}))]);
    let mirror = json!({key: "", "kubernetes.io/config.mirror": "x"});
    let mirror = with(bare("mirror"), [("/metadata/annotations", mirror)]);
    let objects = [node("a"), bare("bare"), asking("asks"), terminating(asking("going")), mirror];
    assert_eq!(victims(OLD, "", &objects), "asks");
}

#[test]
fn old_flags_and_protection_lists_agree() {
    let volume = |name, volume| with(pod(name, "a", "1"), [("/spec/volumes", json!([volume]))]);
    let objects = [
        volume("scratch", json!({"name": "v", "emptyDir": {}})),
        volume("claim", json!({"name": "v", "persistentVolumeClaim": {"claimName": "c"}})),
    ];
    assert_eq!(victims(OLD, "", &objects), "claim");
    assert_eq!(
        victims(OLD, "evictLocalStoragePods: true, ignorePvcPods: true", &objects),
        "scratch"
    );
    let lists =
        "podProtections: {defaultDisabled: [PodsWithLocalStorage], extraEnabled: [PodsWithPVC]}";
    assert_eq!(victims(OLD, lists, &objects), "scratch");
}

#[test]
fn a_claim_is_protected_unless_its_class_is_known_to_be_another() {
    let mut objects = Vec::new();
    let classes = [("listed", json!("local")), ("other", json!("network")), ("empty", json!(""))];
    for (name, class) in classes.into_iter().chain([("unset", json!(null))]) {
        objects.push(json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"namespace": "shop", "name": name}, "spec": {"storageClassName": class},
        }));
    }
    for name in ["listed", "other", "empty", "unset", "missing"] {
        let mounts = json!([{"name": "v", "persistentVolumeClaim": {"claimName": name}}]);
        objects.push(with(pod(name, "a", "1"), [("/spec/volumes", mounts)]));
    }
    let config = "config: {PodsWithPVC: {protectedStorageClasses: [{name: local}]}}";
    for evictor in [
        format!("podProtections: {{extraEnabled: [PodsWithPVC], {config}}}"),
        format!("ignorePvcPods: true, podProtections: {{{config}}}"),
    ] {
        assert_eq!(victims(OLD, &evictor, &objects), "other");
    }
}

#[test]
fn a_pod_that_another_controller_is_moving_holds_its_share_of_a_limit() {
    let key = |suffix| format!("descheduler.alpha.kubernetes.io/{suffix}");
    let marks = json!({key("request-evict-only"): "", key("eviction-in-progress"): ""});
    let objects =
        [pod("api", "a", "1"), with(pod("vm", "a", "1"), [("/metadata/annotations", marks)])];
    let policy: Policy = policy_text(OLD, "", "maxNoOfPodsToEvictTotal: 1").parse().unwrap();
    let plan = policy.plan(&snapshot(&objects)).unwrap();
    assert_eq!(
        (plan.evictions, &plan.spared[0].obstacle),
        (vec![], &Obstacle::Limit(Limit::Total))
    );
}

#[test]
fn a_priority_threshold_binds_even_when_critical_pods_may_go() {
    let objects =
        [pod("low", "a", "1"), with(pod("high", "a", "1"), [("/spec/priority", 100.into())])];
    let evictor = "evictSystemCriticalPods: true, priorityThreshold: {value: 100}";
    assert_eq!(victims(OLD, evictor, &objects), "low");
}

#[test]
fn min_replicas_counts_only_the_live_pods_that_stay() {
    let [one, two, three] = ["web-1", "web-2", "web-3"].map(|name| pod(name, "a", "1"));
    assert_eq!(victims(OLD, "minReplicas: 2", &[one.clone(), two.clone(), three]), "web-1 web-2");
    assert_eq!(victims(OLD, "minReplicas: 2", &[one, terminating(two)]), "");
}

#[test]
fn node_fit_reserves_room_for_each_victim() {
    let objects = [node("a"), node("b"), pod("web-1", "a", "3"), pod("web-2", "a", "3")];
    let plan = plan(OLD, "nodeFit: true", &objects);
    assert_eq!(plan.evictions.len(), 1);
    assert_eq!(plan.spared[0].obstacle, Obstacle::NoRoom);
}

#[test]
fn node_fit_heeds_the_anti_affinity_of_a_resident_elsewhere_in_the_zone() {
    let term = json!([{"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "web"}}}]);
    let key = "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let hermit =
        with(pod("db-1", "b1", "4"), [(key, term), ("/metadata/ownerReferences", json!([]))]);
    let objects = [node("a"), node("b1"), node("b2"), pod("web-1", "a", "1"), hermit];
    assert_eq!(victims(OLD, "nodeFit: true", &objects), "");
    assert_eq!(victims(OLD, "nodeFit: true", &objects[..4]), "web-1");
}

#[test]
fn a_budget_is_spent_as_the_plan_goes() {
    let budget = json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "shop", "name": "web"},
        "spec": {"selector": {"matchLabels": {"app": "web"}}},
        "status": {"currentHealthy": 2, "desiredHealthy": 1, "disruptionsAllowed": 1, "expectedPods": 2},
    });
    let objects = [pod("api-1", "a", "1"), pod("web-1", "a", "1"), pod("web-2", "a", "1"), budget];
    assert_eq!(victims(OLD, "", &objects), "api-1 web-1");
    assert_eq!(victims(OLD, "ignorePodsWithoutPDB: true", &objects), "web-1");
    assert_eq!(plan(OLD, "", &objects).spared[0].obstacle, Obstacle::Budget("web".into()));
}

#[test]
fn node_fit_looks_only_where_the_volume_can_be_reached() {
    let term = json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]});
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"},
        "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}},
    });
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"namespace": "shop", "name": "data"}, "spec": {"volumeName": "disk"},
    });
    let mounts = json!([{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]);
    let db = with(pod("db-1", "a1", "1"), [("/spec/volumes", mounts)]);
    let objects = [volume, claim, db, node("a1"), node("b"), node("a2")];
    assert_eq!(victims(OLD, "nodeFit: true", &objects[..5]), "");
    assert_eq!(victims(OLD, "nodeFit: true", &objects), "db-1");
    assert_eq!(victims(OLD, "nodeFit: true", &objects[1..5]), "db-1");
}

#[test]
fn node_fit_heeds_a_hard_spread_constraint() {
    let spread = |kind| {
        let constraint = json!([{
            "maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": kind,
            "labelSelector": {"matchLabels": {"app": "web"}},
        }]);
        let web = |name, node| {
            with(pod(name, node, "1"), [("/spec/topologySpreadConstraints", constraint.clone())])
        };
        [node("a"), node("b"), web("web-1", "a"), web("web-2", "b")]
    };
    assert_eq!(victims(OLD, "nodeFit: true", &spread("DoNotSchedule")), "");
    assert_eq!(victims(OLD, "nodeFit: true", &spread("ScheduleAnyway")), "web-1 web-2");
}

#[test]
fn node_fit_finds_the_one_roomy_node_among_hundreds() {
    let small =
        |number| with(node(&format!("n{number:03}")), [("/status/allocatable/cpu", "1".into())]);
    let mut objects: Vec<_> = (0..200).map(small).collect();
    objects[130] = node("n130");
    objects.extend(["web-1", "web-2", "web-3"].map(|name| pod(name, "n199", "2")));
    assert_eq!(victims(OLD, "nodeFit: true", &objects), "web-1 web-2");
}

#[test]
fn a_pod_written_by_hand_is_ranked_by_the_class_that_it_would_get() {
    let exact = json!({"cpu": "1", "memory": "1Gi"});
    let mut objects = ["a", "b", "c"].map(|name| pod(name, "a", "1"));
    objects[0]["spec"]["containers"][0]["resources"] = json!({"requests": exact, "limits": exact});
    objects[2]["spec"]["containers"][0]["resources"] = json!({});
    assert_eq!(victims(OLD, "", &objects), "c b a");
}
