//! Resizing ReplicaSets, and sharing a change of `replicas` among those of an unfinished rollout.

use std::cmp::Reverse;

use super::{
    Rollout,
    set::{DESIRED_REPLICAS, MAX_REPLICAS, Set},
};
use crate::controllers::common::{Synced, int32, size};

impl Rollout<'_, '_> {
    /// Whether `replicas` has changed since a set that has pods was last sized.
    pub(super) fn was_scaled(&self) -> bool {
        let mut sized_for = self
            .sets
            .iter()
            .filter(|set| set.replicas > 0)
            .filter_map(|set| set.number(DESIRED_REPLICAS));
        sized_for.any(|replicas| replicas != self.replicas())
    }

    /// Follows `replicas` without advancing the rollout.
    pub(super) async fn scale(&mut self) -> Synced {
        let active: Vec<_> =
            (0..self.sets.len()).filter(|index| self.sets[*index].replicas > 0).collect();
        match active[..] {
            [] => match self.current.or(self.old().next_back()) {
                Some(latest) if self.replicas() > 0 => self.resize(latest, self.replicas()).await,
                _ => Ok(()),
            },
            [only] => self.resize(only, self.replicas()).await,
            _ if self.is_saturated() || !self.is_rolling() => self.empty_old().await.map(drop),
            _ => self.scale_in_proportion(active).await,
        }
    }

    /// Whether the current set alone has all the pods that the Deployment needs.
    fn is_saturated(&self) -> bool {
        let replicas = self.replicas();
        self.current().is_some_and(|set| {
            [Some(set.replicas), Some(set.available()), set.number(DESIRED_REPLICAS)]
                == [Some(replicas); 3]
        })
    }

    /// The largest sets get their share first: the newer of equals when growing, the older when shrinking.
    async fn scale_in_proportion(&mut self, mut active: Vec<usize>) -> Synced {
        let signed = |count: usize| i64::from(int32(count));
        let allowed = if self.replicas() == 0 { 0 } else { self.replicas() + self.max_surge() };
        let change = signed(allowed) - signed(self.total(|set| set.replicas));
        if change > 0 {
            active.reverse();
        }
        active.sort_by_key(|index| Reverse(self.sets[*index].replicas));
        let mut left = change;
        let mut sizes = Vec::new();
        for set in active.iter().map(|index| &self.sets[*index]) {
            let fair = signed(self.fair_size(set, allowed)) - signed(set.replicas);
            let share = match change {
                _ if left == 0 => 0,
                1.. => fair.min(left),
                _ => fair.max(left),
            };
            left -= share;
            sizes.push(signed(set.replicas) + share);
        }
        for (index, size) in active.into_iter().zip(sizes) {
            self.resize(index, usize::try_from(size + std::mem::take(&mut left)).unwrap_or(0))
                .await?;
        }
        Ok(())
    }

    /// The size that keeps the set's part of the whole, when the whole becomes `allowed`.
    fn fair_size(&self, set: &Set, allowed: usize) -> usize {
        let before =
            set.number(MAX_REPLICAS).filter(|max| *max > 0).unwrap_or(size(self.status.replicas));
        let scaled = set.replicas.saturating_mul(allowed).saturating_add(before / 2);
        scaled.checked_div(before).unwrap_or(set.replicas)
    }

    /// Scales every old set to zero, and tells whether any had replicas.
    pub(super) async fn empty_old(&mut self) -> Synced<bool> {
        let active: Vec<_> = self.old().filter(|index| self.sets[*index].replicas > 0).collect();
        for &index in &active {
            self.resize(index, 0).await?;
        }
        Ok(!active.is_empty())
    }

    pub(super) async fn resize(&mut self, index: usize, replicas: usize) -> Synced {
        let (set, annotations) = (&self.sets[index], self.size_annotations());
        let before = set.replicas;
        if before == replicas
            && annotations.iter().all(|(key, value)| set.annotations.get(key) == Some(value))
        {
            return Ok(());
        }
        self.sets[index] = Set::of(
            self.turn
                .edit(&set.object, |set| {
                    set["spec"]["replicas"] = int32(replicas).into();
                    for (key, value) in annotations {
                        set["metadata"]["annotations"][key] = value.into();
                    }
                })
                .await?,
        )?;
        self.announce_scaling(index, before);
        Ok(())
    }

    pub(super) fn announce_scaling(&mut self, index: usize, before: usize) {
        let (name, after) = (self.sets[index].name(), self.sets[index].replicas);
        if after != before {
            let way = if after > before { "up" } else { "down" };
            let message = format!("Scaled {way} replica set {name} from {before} to {after}");
            self.turn.normal("ScalingReplicaSet", message);
        }
    }

    pub(super) fn size_annotations(&self) -> [(String, String); 2] {
        [(DESIRED_REPLICAS, self.replicas()), (MAX_REPLICAS, self.replicas() + self.max_surge())]
            .map(|(key, count)| (key.to_owned(), count.to_string()))
    }
}
