//! Sets of completion indexes, which Jobs spell as `1,3-5,7`.

use std::{collections::BTreeMap, fmt};

/// From the first index of each run to the one after its last. Runs do not touch.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Indexes(BTreeMap<usize, usize>);

impl Indexes {
    /// The indexes in `text` that are below `limit`. What is no index is passed over.
    pub fn parse(text: Option<&str>, limit: usize) -> Self {
        let mut indexes = Self::default();
        for run in text.unwrap_or_default().split(',') {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            if let (Ok(first), Ok(last)) = (first.parse(), last.parse::<usize>()) {
                indexes.add_run(first, last.saturating_add(1).min(limit));
            }
        }
        indexes
    }

    pub fn insert(&mut self, index: usize) {
        self.add_run(index, index + 1);
    }

    fn add_run(&mut self, mut start: usize, mut end: usize) {
        if start >= end {
            return;
        }
        while let Some((&other, &other_end)) =
            self.0.range(..=end).next_back().filter(|(_, end)| **end >= start)
        {
            self.0.remove(&other);
            (start, end) = (start.min(other), end.max(other_end));
        }
        self.0.insert(start, end);
    }

    pub fn contains(&self, index: usize) -> bool {
        self.next_missing(index) > index
    }

    /// The first index from `index` on that is not in the set.
    pub fn next_missing(&self, index: usize) -> usize {
        self.0.range(..=index).next_back().map_or(index, |(_, end)| index.max(*end))
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|(start, end)| end - start).sum()
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut union = self.clone();
        other.0.iter().for_each(|(start, end)| union.add_run(*start, *end));
        union
    }
}

impl fmt::Display for Indexes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (first, end)) in self.0.iter().enumerate() {
            write!(f, "{}{first}", if position == 0 { "" } else { "," })?;
            match end - first {
                1 => {}
                2 => write!(f, ",{}", end - 1)?,
                _ => write!(f, "-{}", end - 1)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_merge_and_only_three_in_a_row_make_a_range() {
        let mut indexes = Indexes::parse(Some("0,1,x,3-4,9-5,8-2000000000"), 10);
        assert_eq!(indexes.to_string(), "0,1,3,4,8,9");
        indexes.insert(2);
        indexes.insert(3);
        assert_eq!((indexes.to_string().as_str(), indexes.len()), ("0-4,8,9", 7));
        assert_eq!([1, 5, 8].map(|index| indexes.next_missing(index)), [5, 5, 10]);
    }
}
