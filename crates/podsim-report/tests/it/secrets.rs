//! What is masked in the messages that a payload quotes, and what is not.

use podsim_report::{DebugSettings, Evidence, PodDebugInfo, Trigger};
use serde_json::{from_value, json};

fn shown(message: &str) -> String {
    let from_secret = json!({"secretKeyRef": {"name": "db", "key": "dsn"}});
    let header = json!({"name": "Authorization", "value": "Bearer of-the-probe"});
    let container = json!({
        "name": "main",
        "env": [
            {"name": "DB_PASSWORD", "value": "of-the-spec"},
            {"name": "SCENE", "value": "forest"},
            {"name": "DSN", "valueFrom": from_secret},
        ],
        "readinessProbe": {"httpGet": {"port": 80, "httpHeaders": [header]}},
    });
    let applied =
        json!({"kubectl.kubernetes.io/last-applied-configuration": container.to_string()});
    let pod = json!({"metadata": {"uid": "p", "annotations": applied}, "spec": {"containers": [container]}});
    let event =
        json!({"metadata": {}, "involvedObject": {"kind": "Pod", "uid": "p"}, "message": message});
    let (pod, event) = (from_value(pod).unwrap(), from_value(event).unwrap());
    let (evidence, settings) = (Evidence::default().events([&event]), DebugSettings::default());
    let mut payload = PodDebugInfo::render(&pod, &evidence, Trigger::PodFailed, &settings).unwrap();
    assert!(!payload.to_string().contains("of-the-"), "{payload}");
    payload.pod.events.remove(0).message
}

#[test]
fn credentials_are_masked() {
    for (message, expected) in [
        ("cannot reach postgres://ann:p@ss@db:5432/shop", "cannot reach postgres://#@db:5432/shop"),
        ("Get \"https://s3/a?X-Amz-Signature=ab&x=1\": EOF", "Get \"https://s3/a?#\": EOF"),
        ("Authorization: Basic YW5uOnB3 was refused", "Authorization: # was refused"),
        ("sent Bearer eyJhbGci.e30.abc twice", "sent Bearer # twice"),
        ("x-api-key: abc123", "x-api-key: #"),
        (
            "Exec lifecycle hook ([login --password=abc -v]) failed",
            "Exec lifecycle hook ([login --password=# -v]) failed",
        ),
        ("GITHUB_TOKEN='a b' is wrong", "GITHUB_TOKEN='#' is wrong"),
        (r#"body {"client_secret": "a b", "id": 7}"#, r##"body {"client_secret": "#", "id": 7}"##),
        (r#"body "{\"token\":\"abc\"}""#, r##"body "{\"token\":\"#\"}""##),
        ("invalid environment variable \"DSN=héllo\"", "invalid environment variable \"DSN=#\""),
        ("of-the-spec and of-the-probe were refused", "# and # were refused"),
    ] {
        assert_eq!(shown(message), expected.replace('#', "[redacted]"));
    }
}

#[test]
fn a_credential_is_masked_before_its_message_is_cut() {
    let message = shown(&format!("{} https://ann:of-the-url@host/", "x".repeat(236)));
    assert!(message.ends_with("https://[redacted]@...[truncated]"), "{message}");
}

#[test]
fn what_only_speaks_of_credentials_is_kept() {
    for message in [
        "failed to authorize: failed to fetch anonymous token: unexpected status: 401",
        "secret \"db-password\" not found",
        "couldn't find key password in Secret default/db-secret: not retrying",
        "Failed to pull image \"example.com/vault-token:1\": not found",
        "Failed to pull image \"example.com/vault-token\": not found",
        "docker-pullable://render@sha256:0a1b is present",
        "Www-Authenticate: Bearer realm=\"https://auth.example.com/token\"",
        "Get \"http://10.0.0.7:80/ready\": connection refused",
        "SCENE=forest is unknown",
    ] {
        assert_eq!(shown(message), message);
    }
}
