//! What each backend makes.

use podsim_kube::yaml;
use podsim_loadtest::{Image, LoadTest, Registry, Settings, Spec};
use serde_json::{Value, json};

use crate::samples;

#[test]
fn each_backend_makes_its_recorded_objects() {
    for mut test in samples::tests() {
        test.metadata.uid = Some("uid".into());
        let mut objects = samples::registry().objects(&test).unwrap();
        for packed in objects.iter_mut().filter_map(samples::packed_chunk) {
            let plain = String::from_utf8(samples::unpack(packed.as_bytes())).unwrap();
            *packed = format!("packed({plain:?})");
        }
        let documents: Vec<_> =
            objects.iter().map(|it| yaml::to_string(&json!(it)).unwrap()).collect();
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(test.metadata.name.unwrap(), documents.join("---\n"));
        });
    }
}

fn last_job(registry: &Registry, spec: Spec) -> Value {
    json!(registry.objects(&LoadTest::new("test", spec)).unwrap().pop())["spec"].take()
}

#[test]
fn each_part_of_an_image_that_is_given_is_used() {
    let registry = Registry::new(Settings::default());
    for (type_, default) in [
        ("Fake", "alpine:3.12.0"),
        ("JMeter", "hellofresh/kangal-jmeter-master:latest"),
        ("Locust", "locustio/locust:latest"),
        ("K6", "grafana/k6:latest"),
        ("Ghz", "hellofresh/kangal-ghz:latest"),
    ] {
        let retagged = format!("{}:2", default.split_once(':').unwrap().0);
        for (image, tag, expected) in [
            ("", "", default),
            ("", "2", &retagged),
            ("own", "", "own"),
            ("own@sha256:0a", "", "own@sha256:0a"),
            ("own", "2", "own:2"),
        ] {
            let mut spec = Spec::new(type_, 1, "file");
            (spec.master_config, spec.worker_config) =
                (Image::new(image, tag), Image::new(image, tag));
            let job = last_job(&registry, spec);
            assert_eq!(job["template"]["spec"]["containers"][0]["image"], expected, "{type_}");
        }
    }
}

#[test]
fn retries_and_the_pull_policy_are_as_asked() {
    let registry =
        Registry::new(Settings::from_variables([("IMAGE_PULL_POLICY", "Never")]).unwrap());
    let mut spec = Spec::new("Fake", 1, "");
    spec.backoff_limit = 2;
    let job = last_job(&registry, spec);
    assert_eq!(job["backoffLimit"], 2);
    assert_eq!(job["template"]["spec"]["containers"][0]["imagePullPolicy"], "Never");
}

#[test]
fn remote_data_is_off_when_its_switch_says_false() {
    let mut spec = Spec::new("JMeter", 1, "plan");
    spec.env_vars.insert(format!("{}_ENABLED", samples::REMOTE), "False".into());
    let objects = samples::objects(spec).unwrap();
    let kinds: Vec<_> = objects.iter().map(|object| object.kind()).collect();
    assert_eq!(kinds, ["ConfigMap", "Secret", "ConfigMap", "Pod", "Service", "Job"]);
}

#[test]
fn a_plan_that_is_not_utf8_keeps_its_bytes() {
    let objects = samples::objects(Spec::new("JMeter", 1, b"caf\xe9")).unwrap();
    assert_eq!(json!(objects[0])["binaryData"]["testfile.jmx"], "Y2Fm6Q==");
}
