//! A test of each backend that uses all it can, and settings that change all they can.

use std::{io::Read, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use podsim_loadtest::{FieldError, LoadTest, Object, Registry, Settings, Spec};

pub const REMOTE: &str = "JMETER_WORKER_REMOTE_CUSTOM_DATA";

pub fn registry() -> Registry {
    let variables = [
        ("KANGAL_PROXY_URL", "https://kangal.example.com/"),
        ("JMETER_MASTER_CPU_LIMITS", "2"),
        ("JMETER_WORKER_MEMORY_REQUESTS", "512Mi"),
        ("JMETER_WORKER_IMAGE_TAG", "5.5"),
        ("LOCUST_IMAGE", "example.com/locust"),
        ("LOCUST_IMAGE_NAME", "example.com/loses-to-the-older-name"),
        ("LOCUST_MASTER_CPU_REQUESTS", "250m"),
        ("LOCUST_WORKER_MEMORY_LIMITS", "1Gi"),
        ("K6_CPU_REQUESTS", "0.5"),
        ("K6_CPU_LIMITS", "1"),
        ("GHZ_MEMORY_LIMITS", "256Mi"),
    ];
    let settings = Settings::from_variables(variables)
        .and_then(|it| it.pod_annotation("example.com/role:\"load:tester\""))
        .and_then(|it| it.node_selector("pool:load"))
        .and_then(|it| it.toleration("dedicated:load:Equal:NoSchedule"));
    Registry::new(settings.unwrap())
}

pub fn tests() -> Vec<LoadTest> {
    let full = |type_, pods, file: &str, data: &str| {
        let mut spec = Spec::new(type_, pods, file);
        spec.test_data = data.into();
        spec.env_vars.insert("TOKEN".into(), "open".into());
        spec.target_url = "https://shop.example.com/?price=$(5)".into();
        spec.duration = Duration::from_secs(90);
        spec
    };
    let mut remote = full("JMeter", 1, "<jmeterTestPlan/>", "ann,1\n");
    let entries =
        [("ENABLED", "true"), ("BUCKET", "b"), ("VOLUME_SIZE", "5Gi"), ("STORAGECLASS", "nfs")];
    remote.env_vars.extend(entries.map(|(key, value)| (format!("{REMOTE}_{key}"), value.into())));
    vec![
        LoadTest::new("fake", Spec::new("Fake", 1, "")),
        LoadTest::new("jmeter", full("JMeter", 2, "<jmeterTestPlan/>", "ann,1\nbob,2\ncy,3\n")),
        LoadTest::new("jmeter-remote-data", remote),
        LoadTest::new("locust", full("Locust", 3, "import locust", "")),
        LoadTest::new("k6", full("K6", 2, "export default () => {}", "[]")),
        LoadTest::new("k6-alone", Spec::new("K6", 1, "export default () => {}")),
        LoadTest::new("ghz", full("Ghz", 3, "{}", "protoset")),
    ]
}

pub fn objects(spec: Spec) -> Result<Vec<Object>, FieldError> {
    Registry::new(Settings::default()).objects(&LoadTest::new("test", spec))
}

/// A JMeter worker's data as it is stored.
pub fn packed_chunk(object: &mut Object) -> Option<&mut String> {
    let Object::ConfigMap(config_map) = object else { return None };
    config_map.data.as_mut()?.get_mut("testdata.csv.gz")
}

pub fn unpack(packed: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    let gzip = STANDARD_NO_PAD.decode(packed).unwrap();
    flate2::read::GzDecoder::new(&gzip[..]).read_to_end(&mut plain).unwrap();
    plain
}
