//! Sets of nodes as bits, so that ruling out a zone costs a few words and not a test of each node.

/// How many nodes share a word.
pub(crate) const WORD: usize = u64::BITS as usize;

/// Nodes, by their places in the model.
#[derive(Clone, Debug)]
pub(crate) struct NodeSet(Vec<u64>);

/// The nodes with one value of a label. It holds only the words in use, as most have one node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Domain(Vec<(usize, u64)>);

fn bit(node: usize) -> u64 {
    1 << (node % WORD)
}

/// The nodes that the `bits` of a word stand for.
pub(super) fn nodes_in(word: usize, mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(word * WORD + lowest)
    })
}

impl NodeSet {
    /// Some of `size` nodes.
    pub fn of(size: usize, nodes: impl IntoIterator<Item = usize>) -> Self {
        let mut words = vec![0; size.div_ceil(WORD)];
        nodes.into_iter().for_each(|node| words[node / WORD] |= bit(node));
        Self(words)
    }

    pub fn contains(&self, node: usize) -> bool {
        self.0[node / WORD] & bit(node) != 0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().enumerate().flat_map(|(word, bits)| nodes_in(word, *bits))
    }

    pub(super) fn words(&self) -> &[u64] {
        &self.0
    }

    pub fn remove(&mut self, node: usize) {
        self.0[node / WORD] &= !bit(node);
    }

    pub fn keep(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own &= other);
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
    }

    pub fn add_domain(&mut self, domain: &Domain) {
        domain.0.iter().for_each(|(word, bits)| self.0[*word] |= bits);
    }

    pub fn remove_domain(&mut self, domain: &Domain) {
        domain.0.iter().for_each(|(word, bits)| self.0[*word] &= !bits);
    }
}

impl Domain {
    /// Nodes must come in ascending order.
    pub(super) fn push(&mut self, node: usize) {
        match self.0.last_mut() {
            Some((word, bits)) if *word == node / WORD => *bits |= bit(node),
            _ => self.0.push((node / WORD, bit(node))),
        }
    }
}
