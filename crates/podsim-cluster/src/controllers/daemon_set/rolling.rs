//! Replacing a DaemonSet's outdated pods: by taking some down, or by starting new ones beside them.

use k8s_openapi::api::apps::v1::RollingUpdateDaemonSet;

use super::{Post, SetSync, placement::Suitability};
use crate::controllers::common::{Member, Round, portion};

/// The pods on one node that are not being deleted.
enum Pair<'s> {
    None,
    Old(&'s Member),
    New(&'s Member),
    /// One of each, or more than a rollout would leave.
    Several,
}

/// Kubernetes takes the nodes in the chance order of a Go map. A uid is chance that the seed decides.
fn lot(pod: &Member) -> &str {
    &pod.object.meta.uid
}

impl<'s> SetSync<'_, 's, '_> {
    pub(super) fn roll(&mut self) {
        let Some(limits) = self.limits() else { return };
        match self.max_surge() {
            0 => self.take_down(
                portion(limits.max_unavailable.as_ref(), self.wanted(), Round::Up).max(1),
            ),
            surge => self.start_beside(surge),
        }
    }

    pub(super) fn max_surge(&self) -> usize {
        let surge = self.limits().and_then(|limits| limits.max_surge.as_ref());
        portion(surge, self.wanted().max(1), Round::Up)
    }

    fn limits(&self) -> Option<&'s RollingUpdateDaemonSet> {
        let strategy = self.spec.update_strategy.as_ref()?;
        strategy.rolling_update.as_ref().filter(|_| strategy.type_.as_deref() != Some("OnDelete"))
    }

    fn wanted(&self) -> usize {
        self.posts.iter().filter(|post| post.suitability == Suitability::Fit).count()
    }

    /// The nodes that have a pod or should have one.
    fn staffed(&self) -> impl Iterator<Item = &'s Post<'s>> + use<'s> {
        self.posts
            .iter()
            .filter(|post| post.suitability == Suitability::Fit || !post.pods.is_empty())
    }

    fn pair(&self, post: &Post<'s>) -> Pair<'s> {
        let mut present = post.pods.iter().filter(|pod| !pod.is_terminating());
        match (present.next(), present.next()) {
            (None, _) => Pair::None,
            (Some(pod), None) if self.is_updated(pod) => Pair::New(pod),
            (Some(pod), None) => Pair::Old(pod),
            (Some(_), Some(_)) => Pair::Several,
        }
    }

    /// Deletes the old pods that are down anyway, and as many others as may be unavailable.
    fn take_down(&mut self, max_unavailable: usize) {
        let (mut unavailable, mut serving) = (0, Vec::new());
        for post in self.staffed() {
            match self.pair(post) {
                Pair::New(pod) if self.is_available(pod) => {}
                Pair::Old(pod) if self.is_available(pod) => serving.push(pod),
                Pair::Old(pod) => {
                    self.plan.delete.push(pod);
                    unavailable += 1;
                }
                Pair::None | Pair::New(_) | Pair::Several => unavailable += 1,
            }
        }
        serving.sort_by_key(|pod| lot(pod));
        self.plan.delete.extend(serving.iter().take(max_unavailable.saturating_sub(unavailable)));
    }

    /// Starts a new pod beside each old one that is down, and beside as many others as may surge.
    fn start_beside(&mut self, max_surge: usize) {
        let (mut surging, mut serving) = (0, Vec::new());
        for post in self.staffed() {
            match self.pair(post) {
                Pair::Several => surging += 1,
                Pair::Old(_) if post.suitability != Suitability::Fit => {}
                Pair::Old(pod) if self.is_available(pod) => serving.push((lot(pod), post.node)),
                Pair::Old(_) => self.plan.create_on.push(post.node),
                Pair::None | Pair::New(_) => {}
            }
        }
        serving.sort();
        let next = serving.iter().take(max_surge.saturating_sub(surging));
        self.plan.create_on.extend(next.map(|(_, node)| node));
    }

    /// Keeps one new pod, and one old pod for as long as it serves and the new one does not.
    pub(super) fn keep_one_pair(&mut self, running: &[&'s Member]) {
        let (new, old): (Vec<&Member>, Vec<_>) =
            running.iter().partition(|pod| self.is_updated(pod));
        let is_relieved = match (new.first(), old.first()) {
            (Some(new), Some(old)) => !old.is_ready() || self.is_available(new),
            _ => false,
        };
        self.plan
            .delete
            .extend(new.iter().skip(1).chain(old.iter().skip(usize::from(!is_relieved))));
    }
}
