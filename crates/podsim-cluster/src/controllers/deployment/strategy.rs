//! One step of a rollout, by `RollingUpdate` or by `Recreate`.

use super::{Rollout, set::Set};
use crate::controllers::common::Synced;

impl Rollout<'_, '_> {
    /// Grows the current set as far as the surge allows, or else shrinks the old ones.
    pub(super) async fn roll(&mut self) -> Synced {
        let current = self.ensure_current().await?;
        let before = self.sets[current].replicas;
        let after = self.room_for_current(before);
        if after != before {
            return self.resize(current, after).await;
        }
        self.shrink_old(current).await?;
        self.prune_if_complete().await
    }

    /// The size that the current set may take, from its size now.
    pub(super) fn room_for_current(&self, size: usize) -> usize {
        if !self.is_rolling() {
            return self.replicas();
        }
        let room =
            (self.replicas() + self.max_surge()).saturating_sub(self.total(|set| set.replicas));
        (size + room).min(self.replicas())
    }

    async fn shrink_old(&mut self, current: usize) -> Synced {
        // New pods that are not yet available make no room.
        let sound = self.total(|set| set.replicas) - self.sets[current].replicas
            + self.sets[current].available();
        let mut budget = sound.saturating_sub(self.min_available());
        if budget == 0 {
            return Ok(());
        }
        // Unavailable pods go first, since they would otherwise block the rollout for good.
        for index in self.old() {
            let set = &self.sets[index];
            match set.replicas.checked_sub(set.available()) {
                _ if budget == 0 || set.replicas == 0 => {}
                Some(unavailable) => budget -= self.shrink(index, unavailable.min(budget)).await?,
                // Its status is behind its spec, so the sum below would be too high.
                None => return Ok(()),
            }
        }
        let mut spare = self.total(Set::available).saturating_sub(self.min_available());
        for index in self.old() {
            spare -= self.shrink(index, self.sets[index].replicas.min(spare)).await?;
        }
        Ok(())
    }

    async fn shrink(&mut self, index: usize, by: usize) -> Synced<usize> {
        if by > 0 {
            self.resize(index, self.sets[index].replicas - by).await?;
        }
        Ok(by)
    }

    /// Starts the new pods only once all the old ones have stopped.
    pub(super) async fn recreate(&mut self, has_stopping_pods: impl Fn(&Set) -> bool) -> Synced {
        if self.empty_old().await? {
            return Ok(());
        }
        if self
            .old()
            .map(|index| &self.sets[index])
            .any(|set| set.pods() > 0 || has_stopping_pods(set))
        {
            return Ok(());
        }
        let current = self.ensure_current().await?;
        if self.sets[current].replicas != self.replicas() {
            self.resize(current, self.replicas()).await?;
        }
        self.prune_if_complete().await
    }

    async fn prune_if_complete(&self) -> Synced {
        if self.is_complete(&self.status) { self.prune().await } else { Ok(()) }
    }
}
