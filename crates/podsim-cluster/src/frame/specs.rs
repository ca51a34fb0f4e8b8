//! The decoded specs of the pods that were last looked at.
//!
//! A starting pod's spec is needed for every turn of its kubelet and every write, but seldom
//! changes. Decoded it takes some 7 kB, so only a bounded number is kept.

use std::{mem, sync::Arc};

use k8s_openapi::api::core::v1::PodSpec;
use podsim_apiserver::Object;

use super::Lookup;

const GENERATION_SIZE: usize = 16_384;

/// By uid, with the version that it was decoded from.
type Generation = Lookup<String, Slot>;

struct Slot {
    source: Arc<Object>,
    /// `None` while it is lent.
    spec: Option<Box<PodSpec>>,
}

#[derive(Default)]
pub(crate) struct Specs {
    recent: Generation,
    older: Generation,
}

impl Specs {
    /// Lends a pod's spec, decoding it unless it is at hand.
    pub fn take(&mut self, pod: &Object) -> Option<Box<PodSpec>> {
        let uid = &pod.meta.uid;
        let slot = self.recent.get_mut(uid).or_else(|| self.older.get_mut(uid));
        let kept =
            slot.filter(|slot| slot.source.has_spec_of(pod)).and_then(|slot| slot.spec.take());
        kept.or_else(|| {
            let mut spec: Box<PodSpec> = pod.spec().ok()?;
            spec.containers.shrink_to_fit();
            Some(spec)
        })
    }

    /// Takes back the spec of this version of a pod.
    pub fn keep(&mut self, pod: &Arc<Object>, spec: Box<PodSpec>) {
        let slot = Slot { source: Arc::clone(pod), spec: Some(spec) };
        if let Some(old) = self.recent.get_mut(&pod.meta.uid) {
            *old = slot;
            return;
        }
        if self.recent.len() >= GENERATION_SIZE {
            self.older = mem::take(&mut self.recent);
        }
        self.recent.insert(pod.meta.uid.clone(), slot);
    }

    pub fn forget(&mut self, pod: &Object) {
        self.recent.remove(&pod.meta.uid);
        self.older.remove(&pod.meta.uid);
    }
}
