//! Wrong settings are refused at the start.

use podsim_loadtest::Settings;

#[test]
fn each_mistake_names_its_setting() {
    let variable = |name: &str, value: &str| Settings::from_variables([(name, value)]);
    let results = [
        variable("K6_MEMORY_LIMITS", "1GB"),
        variable("GHZ_CPU_REQUESTS", "-1"),
        variable("LOCUST_WORKER_MEMORY_LIMITS", "Gi"),
        variable("JMETER_MASTER_CPU_LIMIT", "1"),
        variable("K6_IMAGE_TAG", "1 2"),
        variable("CLEANUP_THRESHOLD", "30"),
        variable("KUBE_CLIENT_TIMEOUT", "0"),
        variable("IMAGE_PULL_POLICY", "always"),
        Settings::from_variables([("K6_CPU_REQUESTS", "2"), ("K6_CPU_LIMITS", "1500m")]),
        Settings::default().pod_annotation("a=b"),
        Settings::default().namespace_annotation(":b"),
        Settings::default().node_selector("pool: load"),
        Settings::default().toleration("a:b:Equal"),
        Settings::default().toleration("a:b:Is:NoSchedule"),
        Settings::default().toleration("a:b:Exists:NoSchedule"),
        Settings::default().toleration("a:b:Equal:Never"),
    ];
    insta::assert_snapshot!("mistakes", results.map(|it| it.unwrap_err().to_string()).join("\n"));
}

#[test]
fn what_is_empty_or_absent_on_purpose_is_no_mistake() {
    let settings = Settings::from_variables([("K6_CPU_LIMITS", ""), ("CLEANUP_THRESHOLD", "0")]);
    assert_eq!(settings.and_then(|it| it.toleration("::Exists:NoExecute")).err(), None);
}
