//! Gives each namespace its `default` ServiceAccount and its `kube-root-ca.crt` ConfigMap.

use podsim_apiserver::{ChangeKind, ResourceId};
use serde_json::{Value, json};

use crate::frame::{Client, Component, Context, Observed, Queue, Worked};

const ACCOUNT: &str = "default";
const ROOT_CA: &str = "kube-root-ca.crt";
pub(super) const AUTHORITY: &str =
    "# No certificate: the pods of a simulated cluster open no connections.\n";

#[derive(Default)]
pub(crate) struct ServiceAccounts {
    namespaces: Queue<String>,
}

impl Component for ServiceAccounts {
    type Task = String;

    fn observe(&mut self, change: &Observed, cx: &Context) {
        let (meta, is_new) = (&change.object.meta, change.kind == ChangeKind::Added);
        if change.is(&ResourceId::NAMESPACES) && is_new {
            self.namespaces.add(meta.name.clone(), cx.now);
        } else if !is_new
            && ((change.is(&ResourceId::SERVICE_ACCOUNTS) && meta.name == ACCOUNT)
                || (change.is(&ResourceId::CONFIG_MAPS) && meta.name == ROOT_CA))
        {
            self.namespaces.add(meta.namespace.clone(), cx.now);
        }
    }

    fn queue(&mut self) -> &mut Queue<String> {
        &mut self.namespaces
    }

    async fn work(&mut self, namespace: &String, cx: &Client) -> Worked {
        if cx.is_namespace_ending(namespace) {
            return Ok(());
        }
        // Two controllers do this in Kubernetes, so one refusal does not hold up the other write.
        let (accounts, maps) = (ResourceId::SERVICE_ACCOUNTS, ResourceId::CONFIG_MAPS);
        let mut account = Ok(());
        if cx.server.get(&accounts, namespace, ACCOUNT).is_none() {
            let new = json!({"metadata": {"name": ACCOUNT}});
            account = cx.writer.create(&accounts, namespace, new).await.map(drop);
        }
        if cx.server.get(&maps, namespace, ROOT_CA).is_some() {
            cx.writer.edit(&maps, namespace, ROOT_CA, None, |map| map["data"] = bundle()).await?;
        } else {
            let map = json!({"metadata": {"name": ROOT_CA}, "data": bundle()});
            cx.writer.create(&maps, namespace, map).await?;
        }
        account
    }
}

fn bundle() -> Value {
    json!({"ca.crt": AUTHORITY})
}
