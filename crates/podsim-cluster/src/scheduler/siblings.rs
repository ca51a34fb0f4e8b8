//! The pods that a pod is spread away from by default: those of its controller and its services.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use podsim_apiserver::ResourceId;
use podsim_kube::Selector;

use super::pods::Candidate;
use crate::{
    controllers::selector_of,
    frame::{Key, Observed},
    label_index::{Labels, Selecting},
};

#[derive(Default)]
pub(super) struct Siblings {
    services: BTreeMap<Key, Selector>,
    service_index: Selecting<Key>,
    /// By the controller's uid. Its selector cannot change.
    controllers: BTreeMap<String, Selector>,
}

impl Siblings {
    pub fn observe(&mut self, change: &Observed) {
        if change.is(&ResourceId::SERVICES) {
            let key = change.key();
            if let Some(old) = self.services.remove(&key) {
                self.service_index.remove(&old, &key);
            }
            if let Some(labels) =
                selector_of::<Labels>(&change.object).filter(|_| !change.is_deletion())
            {
                let selector = Selector::from_labels(&labels);
                self.service_index.insert(&selector, &key);
                self.services.insert(key, selector);
            }
        } else if change.is(&ResourceId::REPLICA_SETS) || change.is(&ResourceId::STATEFUL_SETS) {
            let uid = &change.object.meta.uid;
            if change.is_deletion() {
                self.controllers.remove(uid);
            } else if !self.controllers.contains_key(uid) {
                let stated = selector_of::<LabelSelector>(&change.object).unwrap_or_default();
                self.controllers
                    .insert(uid.clone(), Selector::try_from(&stated).unwrap_or_default());
            }
        }
    }

    /// A sibling matches all of these.
    pub fn selectors(&self, pod: &Candidate) -> Vec<Selector> {
        let profile = &pod.tenant.profile;
        let services = (self.service_index.candidates(&profile.labels).into_iter())
            .filter(|service| service.namespace == profile.namespace)
            .filter_map(|service| self.services.get(service))
            .filter(|selector| selector.matches(&profile.labels));
        let controller = pod.controller.as_ref().and_then(|uid| self.controllers.get(uid));
        services.chain(controller).cloned().collect()
    }
}
