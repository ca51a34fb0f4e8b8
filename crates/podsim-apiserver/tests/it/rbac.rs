//! Calling as a service account.

use podsim_apiserver::{Caller, ServiceAccount};
use serde_json::json;

use crate::support::{CONFIG_MAPS, PODS, Server, named, pod};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

#[tokio::test(start_paused = true)]
async fn an_account_may_do_only_what_a_bound_role_lists() {
    let admin = Server::start();
    let account =
        Some(ServiceAccount { namespace: "default".into(), name: "operator".into() }.into());
    let account = Server(admin.0.called_by(Caller { account, ..Caller::named("client") }));
    let rules = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["*/status"], "resourceNames": ["web"], "verbs": ["*"]},
    ]);
    admin
        .post(
            &format!("{RBAC}/clusterroles"),
            json!({"metadata": {"name": "reader"}, "rules": rules}),
        )
        .await
        .ok();
    admin.post(PODS, pod("web", "")).await.ok();
    account.get(CONFIG_MAPS).await.refused(403);

    let binding = json!({
        "metadata": {"name": "operator"},
        "roleRef": {"kind": "ClusterRole", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "operator"}],
    });
    admin.post(&format!("{RBAC}/namespaces/default/rolebindings"), binding).await.ok();
    account.get(CONFIG_MAPS).await.ok();
    account.get(&format!("{PODS}/web/status")).await.ok();
    account.get("/apis").await.ok();
    account.get(&format!("{PODS}/web")).await.refused(403);
    account.get(&format!("{PODS}/db/status")).await.refused(403);
    account.get("/api/v1/configmaps").await.refused(403);
    assert_eq!(
        account.post(CONFIG_MAPS, named("a")).await.refused(403),
        "configmaps is forbidden: User \"system:serviceaccount:default:operator\" cannot create resource \
         \"configmaps\" in API group \"\" in the namespace \"default\""
    );
}

#[tokio::test(start_paused = true)]
async fn impersonation_gets_only_the_accounts_rights() {
    let server = Server::start();
    for (user, code) in [("system:serviceaccount:default:nobody", 403), ("someone", 501)] {
        assert_eq!(
            server.open("GET", PODS, &[("impersonate-user", user)], Vec::new()).await.status(),
            code
        );
    }
}
