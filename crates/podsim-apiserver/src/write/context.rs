//! What a kind's rules and the built-in admission plugins can use during a write.

use std::sync::Arc;

use parking_lot::{MappedMutexGuard, MutexGuard};
use podsim_kube::jiff::Timestamp;
use rand::seq::IndexedRandom;

use crate::{ApiServer, Caller, Object, ResourceId, Stream};

/// No vowels, so that no word can appear.
const SUFFIX_ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
pub(super) const SUFFIX_LENGTH: usize = 5;

/// Reads the store, draws from the seed and collects warnings. It cannot write.
pub(crate) struct WriteContext<'a> {
    pub(super) server: &'a ApiServer,
    pub caller: &'a Caller,
    pub now: Timestamp,
    pub(super) warnings: Vec<String>,
}

impl WriteContext<'_> {
    pub fn get(&self, resource: &ResourceId, namespace: &str, name: &str) -> Option<Arc<Object>> {
        self.server.get(resource, namespace, name)
    }

    pub fn list(
        &self,
        resource: &ResourceId,
        namespace: Option<&str>,
    ) -> std::vec::IntoIter<Arc<Object>> {
        self.server.list(resource, namespace).into_iter()
    }

    /// Whether the server runs without a cluster, and so without the ServiceAccount admission plugin.
    pub fn is_bare(&self) -> bool {
        self.server.is_bare()
    }

    pub fn rng(&mut self) -> MappedMutexGuard<'_, Stream> {
        MutexGuard::map(self.server.state(), |state| &mut state.rng)
    }

    pub fn with_random_suffix(&mut self, prefix: &str) -> String {
        let mut rng = self.rng();
        let suffix = (0..SUFFIX_LENGTH).filter_map(|_| SUFFIX_ALPHABET.choose(&mut *rng));
        prefix.chars().chain(suffix.map(|c| char::from(*c))).collect()
    }

    /// Adds a `Warning` header to the answer.
    pub fn warn(&mut self, text: impl Into<String>) {
        let text = text.into();
        if !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    pub fn warn_of_all(&mut self, texts: Vec<String>) {
        texts.into_iter().for_each(|text| self.warn(text));
    }
}
