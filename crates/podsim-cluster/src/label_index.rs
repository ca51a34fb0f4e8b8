//! Indexes that pair labels with selectors without trying every pair.
//!
//! Both give candidates only: the caller still runs the selector.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
};

use podsim_kube::Selector;

use crate::frame::Sets;

/// An object's labels.
pub(crate) type Labels = BTreeMap<String, String>;

/// Items filed under the hash of one label, or under `None` when no label narrows them down.
type Buckets<T> = Sets<Option<u64>, T>;

fn bucket(label: (&str, &str)) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    label.hash(&mut hasher);
    Some(hasher.finish())
}

fn buckets(labels: &Labels) -> impl Iterator<Item = Option<u64>> {
    labels.iter().map(|(key, value)| bucket((key, value))).chain([None])
}

/// Things that have labels, to be found by a selector.
#[derive(Default)]
pub(crate) struct Labelled<T>(Buckets<T>);

impl<T: Ord + Clone> Labelled<T> {
    pub(crate) fn insert(&mut self, labels: &Labels, item: &T) {
        buckets(labels).for_each(|bucket| self.0.insert(bucket, item.clone()));
    }

    pub(crate) fn remove(&mut self, labels: &Labels, item: &T) {
        for bucket in buckets(labels) {
            self.0.remove(&bucket, item);
        }
    }

    /// At least the items that match all the selectors, in order.
    pub(crate) fn candidates<'a>(
        &self,
        selectors: impl IntoIterator<Item = &'a Selector>,
    ) -> impl Iterator<Item = &T> {
        let required = selectors.into_iter().flat_map(Selector::required_labels).map(bucket);
        let sets = required.chain([None]).map(|bucket| self.0.get(&bucket));
        sets.min_by_key(|set| set.map_or(0, BTreeSet::len)).flatten().into_iter().flatten()
    }
}

/// Things that have selectors, to be found by labels.
#[derive(Default)]
pub(crate) struct Selecting<T>(Buckets<T>);

impl<T: Ord + Clone> Selecting<T> {
    pub(crate) fn insert(&mut self, selector: &Selector, item: &T) {
        self.0.insert(selector.required_labels().last().and_then(bucket), item.clone());
    }

    pub(crate) fn remove(&mut self, selector: &Selector, item: &T) {
        self.0.remove(&selector.required_labels().last().and_then(bucket), item);
    }

    /// At least the items with a selector that matches these labels, in order.
    pub(crate) fn candidates(&self, labels: &Labels) -> BTreeSet<&T> {
        if self.0.is_empty() {
            return BTreeSet::new();
        }
        buckets(labels).filter_map(|bucket| self.0.get(&bucket)).flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_without_a_required_label_is_a_candidate_for_everything() {
        let labels = |app: &str| Labels::from([("app".to_owned(), app.to_owned())]);
        let [web, not_db] = ["app=web", "app!=db"].map(|text| text.parse::<Selector>().unwrap());

        let mut pods = Labelled::default();
        pods.insert(&labels("web"), &1);
        pods.insert(&labels("db"), &2);
        assert_eq!(pods.candidates([&web]).collect::<Vec<_>>(), [&1]);
        assert_eq!(pods.candidates([&not_db]).collect::<Vec<_>>(), [&1, &2]);
        pods.remove(&labels("web"), &1);
        assert_eq!(pods.candidates([&web]).count(), 0);

        let mut services = Selecting::default();
        services.insert(&web, &1);
        services.insert(&not_db, &2);
        assert_eq!(services.candidates(&labels("web")), BTreeSet::from([&1, &2]));
        assert_eq!(services.candidates(&labels("cache")), BTreeSet::from([&2]));
    }
}
