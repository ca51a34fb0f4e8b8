//! What a program may log of a test and of its settings.

use podsim_loadtest::{LoadTest, Settings, Spec};
use serde_json::json;

use crate::samples;

#[test]
fn a_test_and_its_secret_are_shown_without_their_values() {
    let mut spec = Spec::new("K6", 1, "script");
    spec.env_vars.insert("TOKEN".into(), "s3cret".into());
    spec.target_url = "https://ann:s3cret@shop.example.com/cart?key=s3cret".into();
    let mut test = LoadTest::new("test", spec.clone());
    let applied =
        ("kubectl.kubernetes.io/last-applied-configuration".into(), json!(test).to_string());
    test.metadata.annotations = Some([applied].into());

    let shown = format!("{test:?} {:?}", samples::objects(spec).unwrap());
    assert!(!shown.contains("s3cret"), "{shown}");
    assert!(shown.contains("TOKEN") && shown.contains("shop.example.com/cart"), "{shown}");
}

#[test]
fn the_password_of_the_proxy_is_in_no_error_and_is_not_shown() {
    for url in ["https://ann:s3cret@kangal.example.com", "https://ann:s3cret@kangal example.com"] {
        let shown = format!("{:?}", Settings::from_variables([("KANGAL_PROXY_URL", url)]));
        assert!(shown.to_lowercase().contains("proxy_url") && !shown.contains("s3cret"), "{shown}");
    }
}
