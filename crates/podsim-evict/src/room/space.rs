//! What each node has left of some resources.

use super::node_set::{WORD, nodes_in};

/// Positive amounts, each with the column of its resource.
pub(crate) type Needs = Vec<(usize, i64)>;

pub(crate) struct Space(Vec<Column>);

struct Column {
    free: Vec<i64>,
    /// The most that any node of a word has, so that a search can pass full nodes by the word.
    peaks: Vec<i64>,
}

fn peak(nodes: &[i64]) -> i64 {
    nodes.iter().copied().max().unwrap_or(0)
}

impl Space {
    /// Each column has an amount for each node.
    pub fn new(columns: Vec<Vec<i64>>) -> Self {
        let column = |free: Vec<i64>| Column { peaks: free.chunks(WORD).map(peak).collect(), free };
        Self(columns.into_iter().map(column).collect())
    }

    /// Takes `needs` from the node, or with -1 gives them back.
    pub fn take(&mut self, node: usize, needs: &Needs, sign: i64) {
        for &(column, amount) in needs {
            let Column { free, peaks } = &mut self.0[column];
            free[node] = free[node].saturating_sub(amount.saturating_mul(sign));
            peaks[node / WORD] = free.chunks(WORD).nth(node / WORD).map_or(0, peak);
        }
    }

    /// What the node has of the first of the `needs`.
    pub(super) fn slack(&self, node: usize, needs: &Needs) -> i64 {
        needs.first().map_or(0, |(column, _)| self.0[*column].free[node])
    }

    /// Those of a word's nodes that have room.
    pub(super) fn sift(&self, word: usize, bits: u64, needs: &Needs) -> u64 {
        if bits == 0 || needs.iter().any(|(column, amount)| self.0[*column].peaks[word] < *amount) {
            return 0;
        }
        needs.iter().fold(bits, |bits, (column, amount)| {
            let free = &self.0[*column].free;
            let has = |node: usize| u64::from(free[node] >= *amount) << (node % WORD);
            nodes_in(word, bits).fold(0, |kept, node| kept | has(node))
        })
    }
}
