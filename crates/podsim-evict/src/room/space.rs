//! What each node has left of some resources.

use std::cmp::Reverse;

use super::node_set::WORD;

/// Positive amounts, each with the column of its resource.
pub(crate) type Needs = Vec<(usize, i64)>;

pub(crate) struct Space(Vec<Column>);

struct Column {
    free: Vec<i64>,
    /// The nodes of each word, the roomiest first, so that a search need not test them one by one.
    ranks: Vec<Vec<Rank>>,
}

struct Rank {
    node: usize,
    free: i64,
    /// The bits of this node and of those before it.
    so_far: u64,
}

fn sort(ranks: &mut [Rank], free: &[i64]) {
    ranks.iter_mut().for_each(|rank| rank.free = free[rank.node]);
    ranks.sort_by_key(|rank| Reverse(rank.free));
    let mut so_far = 0;
    for rank in ranks {
        so_far |= 1 << (rank.node % WORD);
        rank.so_far = so_far;
    }
}

impl Column {
    fn new(free: Vec<i64>) -> Self {
        let word = |first: usize| {
            let nodes = first..free.len().min(first + WORD);
            let mut ranks: Vec<_> = nodes.map(|node| Rank { node, free: 0, so_far: 0 }).collect();
            sort(&mut ranks, &free);
            ranks
        };
        Self { ranks: (0..free.len()).step_by(WORD).map(word).collect(), free }
    }

    /// The bits of a word's nodes that have at least this much.
    fn having(&self, word: usize, amount: i64) -> u64 {
        let ranks = &self.ranks[word];
        let roomy = &ranks[..ranks.partition_point(|rank| rank.free >= amount)];
        roomy.last().map_or(0, |rank| rank.so_far)
    }
}

impl Space {
    /// Each column has an amount for each node.
    pub fn new(columns: Vec<Vec<i64>>) -> Self {
        Self(columns.into_iter().map(Column::new).collect())
    }

    /// Takes `needs` from the node, or with -1 gives them back.
    pub fn take(&mut self, node: usize, needs: &Needs, sign: i64) {
        for &(column, amount) in needs {
            let Column { free, ranks } = &mut self.0[column];
            free[node] = free[node].saturating_sub(amount.saturating_mul(sign));
            sort(&mut ranks[node / WORD], free);
        }
    }

    /// What the node has of the first of the `needs`.
    pub(super) fn slack(&self, node: usize, needs: &Needs) -> i64 {
        needs.first().map_or(0, |(column, _)| self.0[*column].free[node])
    }

    /// Those of a word's nodes that have room.
    pub(super) fn sift(&self, word: usize, bits: u64, needs: &Needs) -> u64 {
        needs.iter().fold(bits, |bits, &(column, amount)| match bits {
            0 => 0,
            _ => bits & self.0[column].having(word, amount),
        })
    }
}
