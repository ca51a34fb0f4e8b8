//! Whether a node has room for a pod's requests.

use crate::{Quantity, Resources};

/// A resource of which a node has too little left. CPU is in thousandths, the rest in units.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    /// The resource's name; `pods` for the number of pods.
    pub resource: String,
    /// What the pod asks for.
    pub requested: i64,
    /// What the node's other pods ask for.
    pub used: i64,
    /// What the node can allocate.
    pub capacity: i64,
}

/// What is lacking for `requests` on a node whose `pods` pods already request `used`, in the
/// order in which Kubernetes reports it. A resource that the pod does not ask for is never lacking.
pub fn shortages(
    requests: &Resources,
    used: &Resources,
    pods: usize,
    allocatable: &Resources,
) -> Vec<Shortage> {
    const FIRST: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
    let others = requests.iter().map(|(name, _)| name).filter(|name| !FIRST.contains(name));
    let amounts = FIRST.into_iter().chain(others).map(|name| {
        let measure = if name == "cpu" { Quantity::millis } else { Quantity::units };
        (name, [requests, used, allocatable].map(|amounts| measure(amounts.get(name))))
    });
    let pods = i64::try_from(pods).unwrap_or(i64::MAX);
    std::iter::once(("pods", [1, pods, allocatable.get("pods").units()]))
        .chain(amounts)
        .filter(|(_, [requested, used, capacity])| {
            *requested > 0 && *requested > capacity.saturating_sub(*used)
        })
        .map(|(name, [requested, used, capacity])| Shortage {
            resource: name.to_owned(),
            requested,
            used,
            capacity,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fit::parse;

    #[test]
    fn only_what_is_asked_for_can_be_lacking() {
        let of = |list| Resources::of(Some(&parse(list)));
        let found = shortages(
            &of(json!({"cpu": "600m", "a.example/gpu": "1"})),
            &of(json!({"cpu": "500m", "memory": "2Gi"})),
            2,
            &of(json!({"cpu": "1", "memory": "1Gi", "pods": "2"})),
        );
        let found: Vec<_> =
            found.iter().map(|s| (s.resource.as_str(), s.requested, s.used, s.capacity)).collect();
        assert_eq!(found, [("pods", 1, 2, 2), ("cpu", 600, 500, 1000), ("a.example/gpu", 1, 0, 0)]);
    }
}
