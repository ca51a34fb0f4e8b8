//! Taints, and the tolerations that answer them.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Taint, Toleration};

/// Whether this toleration answers this taint.
pub fn tolerates(toleration: &Toleration, taint: &Taint) -> bool {
    let any_or = |field: &Option<String>, actual: &str| {
        field.as_deref().is_none_or(|wanted| wanted.is_empty() || wanted == actual)
    };
    let number = |value: &Option<String>| value.as_ref()?.parse::<i64>().ok();
    let numbers = || number(&taint.value).zip(number(&toleration.value));
    let value_fits = match toleration.operator.as_deref().unwrap_or_default() {
        "Exists" => true,
        "" | "Equal" => {
            toleration.value.as_deref().unwrap_or_default()
                == taint.value.as_deref().unwrap_or_default()
        }
        // Kubernetes 1.35 adds these two.
        "Lt" => numbers().is_some_and(|(own, bound)| own < bound),
        "Gt" => numbers().is_some_and(|(own, bound)| own > bound),
        _ => false,
    };
    value_fits && any_or(&toleration.effect, &taint.effect) && any_or(&toleration.key, &taint.key)
}

/// Whether any of the tolerations answers this taint.
pub fn is_tolerated(taint: &Taint, tolerations: &[Toleration]) -> bool {
    tolerations.iter().any(|toleration| tolerates(toleration, taint))
}

/// The first `NoSchedule` or `NoExecute` taint that keeps a new pod off the node.
pub fn blocking_taint<'a>(taints: &'a [Taint], tolerations: &[Toleration]) -> Option<&'a Taint> {
    taints.iter().find(|taint| {
        matches!(taint.effect.as_str(), "NoSchedule" | "NoExecute")
            && !is_tolerated(taint, tolerations)
    })
}

/// How long a pod may stay on a node, from the shortest to the longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stay {
    /// It does not tolerate a `NoExecute` taint.
    Not,
    /// It tolerates them all, but one of them only this long.
    For(Duration),
    /// No taint will drive it out.
    Forever,
}

/// How long the `NoExecute` taints let a pod stay. Each taint is answered by the first toleration
/// that fits it, not by the most generous.
pub fn stay(taints: &[Taint], tolerations: &[Toleration]) -> Stay {
    let under = |taint| match tolerations.iter().find(|toleration| tolerates(toleration, taint)) {
        None => Stay::Not,
        Some(toleration) => toleration.toleration_seconds.map_or(Stay::Forever, |seconds| {
            Stay::For(Duration::from_secs(seconds.try_into().unwrap_or(0)))
        }),
    };
    let evicting = taints.iter().filter(|taint| taint.effect == "NoExecute");
    evicting.map(under).min().unwrap_or(Stay::Forever)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fit::parse;

    #[test]
    fn an_empty_key_or_effect_matches_any_but_an_empty_value_does_not() {
        let taint = parse(json!({"key": "gpu", "value": "yes", "effect": "NoSchedule"}));
        for (toleration, expected) in [
            (json!({"operator": "Exists"}), true),
            (json!({"key": "gpu", "value": "yes"}), true),
            (json!({"key": "gpu"}), false),
            (json!({"key": "gpu", "operator": "Exists", "effect": "NoExecute"}), false),
            (json!({"key": "ssd", "operator": "Exists"}), false),
        ] {
            assert_eq!(tolerates(&parse(toleration.clone()), &taint), expected, "{toleration}");
        }
    }

    #[test]
    fn a_preference_blocks_nothing() {
        let taints: Vec<Taint> = parse(json!([
            {"key": "a", "effect": "PreferNoSchedule"},
            {"key": "b", "effect": "NoExecute"},
        ]));
        assert_eq!(blocking_taint(&taints, &[]), Some(&taints[1]));
    }

    #[test]
    fn the_shortest_of_the_first_fitting_tolerations_decides_the_stay() {
        let taints: Vec<Taint> = parse(json!([
            {"key": "a", "effect": "NoExecute"},
            {"key": "b", "effect": "NoExecute"},
        ]));
        let tolerations: Vec<Toleration> = parse(json!([
            {"key": "a", "operator": "Exists", "tolerationSeconds": 30},
            {"operator": "Exists"},
            {"key": "b", "operator": "Exists", "tolerationSeconds": 5},
        ]));
        assert_eq!(stay(&taints, &tolerations), Stay::For(Duration::from_secs(30)));
        assert_eq!(stay(&taints, &tolerations[..1]), Stay::Not);
        assert_eq!(stay(&taints[1..], &tolerations), Stay::Forever);
    }
}
