//! Stops a unit of work at its first write, until it is known whether a fault holds it up.

use std::task::Poll;

use parking_lot::Mutex;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Passage {
    #[default]
    Closed,
    /// A write waits for the answer.
    Asked,
    Open,
    /// The work is given up, and done afresh later.
    Denied,
}

#[derive(Default)]
pub(super) struct Gate(Mutex<Passage>);

impl Gate {
    pub fn get(&self) -> Passage {
        *self.0.lock()
    }

    pub fn set(&self, passage: Passage) {
        *self.0.lock() = passage;
    }
}

impl podsim_apiserver::Gate for Gate {
    fn is_open(&self) -> bool {
        self.get() == Passage::Open
    }

    fn poll_pass(&self) -> Poll<()> {
        if self.is_open() {
            return Poll::Ready(());
        }
        self.set(Passage::Asked);
        Poll::Pending
    }
}
