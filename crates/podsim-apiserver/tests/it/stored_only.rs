//! What podsim says of the objects that it stores and does not act on.

use podsim_apiserver::{ApiServer, Config};
use podsim_kube::{Clock, jiff::Timestamp};
use serde_json::json;

use crate::support::Server;

const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

#[tokio::test(start_paused = true)]
async fn only_an_object_that_would_have_an_effect_gets_a_warning() {
    let config = Config { bare: false, ..Config::bare(Clock::starting_at(Timestamp::UNIX_EPOCH)) };
    let (bare, full) = (Server::start(), Server(ApiServer::new(config)));
    let apis = "/apis/apiregistration.k8s.io/v1/apiservices";
    let local = json!({"version": "v1", "group": "a"});
    let remote = json!({"version": "v1", "group": "a", "service": {"namespace": "b", "name": "c"}});
    let claims = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";
    for (server, path, spec, limit) in [
        (&bare, apis, local, None),
        (&bare, apis, remote, Some("does not serve aggregated APIs")),
        (
            &bare,
            "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas",
            json!({}),
            Some("limit requests"),
        ),
        (&bare, "/apis/networking.k8s.io/v1/servicecidrs", json!({}), Some("its own range")),
        (&bare, claims, json!({}), None),
        (&full, claims, json!({}), Some("does not allocate devices")),
        (&full, REQUESTS, json!({"signerName": "example.com/web"}), None),
        (
            &full,
            REQUESTS,
            json!({"signerName": "kubernetes.io/kubelet-serving"}),
            Some("does not sign"),
        ),
    ] {
        let object = json!({"metadata": {"name": "v1.a"}, "spec": spec});
        let answer = server.post(&format!("{path}?dryRun=All"), object).await;
        let is_as_expected = match (&answer.warnings[..], limit) {
            ([warning], Some(limit)) => warning.contains(limit),
            (warnings, limit) => warnings.is_empty() && limit.is_none(),
        };
        assert!(answer.code == 201 && is_as_expected, "{path}: {answer:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_signing_request_names_its_caller_whatever_it_says() {
    let server = Server::start();
    let binding = json!({
        "metadata": {"name": "robot"}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "shop", "name": "robot"}],
    });
    server.post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding).await.ok();
    let request = |name| json!({"metadata": {"name": name}, "spec": {"username": "other"}});
    assert_eq!(server.post(REQUESTS, request("a")).await.ok()["spec"]["username"], "podsim");

    let robot = "system:serviceaccount:shop:robot";
    let headers = [("content-type", "application/json"), ("impersonate-user", robot)];
    server.open("POST", REQUESTS, &headers, request("b").to_string().into()).await;
    let spec = &server.get(&format!("{REQUESTS}/b")).await.ok()["spec"];
    let groups = ["system:serviceaccounts", "system:serviceaccounts:shop", "system:authenticated"];
    assert_eq!((&spec["username"], &spec["groups"]), (&json!(robot), &json!(groups)));
}
