//! Gives each namespace its `default` ServiceAccount and its `kube-root-ca.crt` ConfigMap.

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiServer, ChangeKind, ResourceId, Writer};
use serde_json::{Value, json};

use super::MANAGER;
use crate::frame::{Component, Context, Observed, Queue};

const ACCOUNT: &str = "default";
const ROOT_CA: &str = "kube-root-ca.crt";

pub(crate) struct ServiceAccounts {
    writer: Writer,
    namespaces: Queue<String>,
}

impl ServiceAccounts {
    pub fn new(server: &ApiServer) -> Self {
        Self { writer: server.writer(MANAGER), namespaces: Queue::default() }
    }
}

impl Component for ServiceAccounts {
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

    fn next_due(&self) -> Option<Timestamp> {
        self.namespaces.next_due()
    }

    fn work(&mut self, cx: &Context) {
        let Some(namespace) = self.namespaces.pop(cx.now) else { return };
        let object = cx.server.get(&ResourceId::NAMESPACES, "", &namespace);
        if object.is_none_or(|object| object.meta.is_terminating()) {
            return;
        }
        let (accounts, maps) = (ResourceId::SERVICE_ACCOUNTS, ResourceId::CONFIG_MAPS);
        if cx.server.get(&accounts, &namespace, ACCOUNT).is_none() {
            let _ =
                self.writer.create(&accounts, &namespace, json!({"metadata": {"name": ACCOUNT}}));
        }
        let _ = match cx.server.get(&maps, &namespace, ROOT_CA) {
            Some(_) => {
                self.writer.edit(&maps, &namespace, ROOT_CA, None, |map| map["data"] = bundle())
            }
            None => {
                let map = json!({"metadata": {"name": ROOT_CA}, "data": bundle()});
                self.writer.create(&maps, &namespace, map)
            }
        };
    }
}

fn bundle() -> Value {
    json!({"ca.crt": "# No certificate: the pods of a simulated cluster open no connections.\n"})
}
