//! "Did you mean".

/// The candidate that `word` is most likely a misspelling of.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let allowed = (word.len() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= allowed)
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Advice for a word that is none of `known`: the closest of them, or else all of them.
pub fn alternatives<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 40;
    let known: Vec<&str> = known.into_iter().collect();
    match suggest(word, known.iter().copied()) {
        Some(closest) => format!("did you mean `{closest}`?"),
        None if known.len() > MOST => format!("expected one such as {}", known[..MOST].join(", ")),
        None => format!("expected one of: {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offers_only_a_close_word() {
        assert_eq!(suggest("contianers", ["volumes", "containers"]), Some("containers"));
        assert_eq!(suggest("replicas", ["volumes", "containers"]), None);
    }
}
