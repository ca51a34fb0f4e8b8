//! The seed from which a run draws all its chance.

use rand::SeedableRng;

/// A generator for one source of chance.
pub type Stream = rand_pcg::Pcg64Mcg;

/// The number that decides a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seed(pub u64);

impl Seed {
    /// The stream for one purpose. Streams are independent, so drawing more from one never shifts another.
    pub fn stream(self, purpose: &str) -> Stream {
        // FNV-1a, because std's hashers may change between releases.
        let bytes = self.0.to_le_bytes().into_iter().chain(purpose.bytes());
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        Stream::seed_from_u64(hash)
    }
}
