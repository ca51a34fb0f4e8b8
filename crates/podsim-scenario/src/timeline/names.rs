//! Steady stand-ins for what the seed decides: generated names and uids.

use std::collections::BTreeMap;

use podsim_apiserver::{Object, ResourceId};

#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    verbatim: bool,
    stand_ins: BTreeMap<String, String>,
    /// How many objects of each kind have had each prefix.
    counts: BTreeMap<(ResourceId, String), u32>,
}

impl Names {
    pub fn verbatim() -> Self {
        Self { verbatim: true, ..Self::default() }
    }

    /// Takes note of a new object.
    pub fn learn(&mut self, object: &Object) {
        if self.verbatim {
            return;
        }
        let meta = &object.meta;
        let value = object.value();
        let hash = meta
            .labels
            .get("pod-template-hash")
            .filter(|_| object.resource == ResourceId::REPLICA_SETS);
        let generated = value["metadata"]["generateName"].as_str().filter(|prefix| {
            // A StatefulSet's pods have a `generateName` too, and names of their own.
            meta.name.strip_prefix(prefix).is_some_and(|suffix| suffix.len() == 5)
        });
        let (prefix, mark) = match (hash.and_then(|hash| meta.name.strip_suffix(hash)), generated) {
            (Some(prefix), _) => (prefix, "r"),
            (None, Some(prefix)) => (prefix, "#"),
            (None, None)
                if object.resource == ResourceId::PERSISTENT_VOLUMES
                    && is_uid(meta.name.trim_start_matches("pvc-")) =>
            {
                ("pvc-", "#")
            }
            (None, None) => return,
        };
        let prefix = match prefix.strip_suffix('-').and_then(|owner| self.stand_ins.get(owner)) {
            Some(owner) => format!("{owner}-"),
            None => prefix.to_owned(),
        };
        let count = self.counts.entry((object.resource.clone(), prefix.clone())).or_default();
        *count += 1;
        self.stand_ins.insert(meta.name.clone(), format!("{prefix}{mark}{count}"));
    }

    /// `text` with each generated name and uid replaced.
    pub fn steady(&self, text: &str) -> String {
        if self.verbatim {
            return text.to_owned();
        }
        let is_gap = |c: char| !c.is_ascii_alphanumeric() && c != '-';
        let mut steady = String::with_capacity(text.len());
        for piece in text.split_inclusive(is_gap) {
            let word = piece.trim_end_matches(is_gap);
            let stand_in =
                self.stand_ins.get(word).map(String::as_str).or(is_uid(word).then_some("uid"));
            steady.extend([stand_in.unwrap_or(word), &piece[word.len()..]]);
        }
        steady
    }
}

fn is_uid(word: &str) -> bool {
    word.split('-').map(str::len).eq([8, 4, 4, 4, 12])
}
