//! How long after its work falls due a component gets to it. `docs/cluster.md` has the measurements.

use std::{ops::RangeInclusive, time::Duration};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsim_apiserver::{Seed, Stream};
use rand::RngExt;

use super::{Context, time};

/// A reaction time in milliseconds. The least leaves a controller under test time for two requests.
pub(crate) type Reaction = RangeInclusive<u64>;

pub(crate) const USUAL_REACTION: Reaction = 3..=15;

/// Groups a component's work into turns. A turn does all that was due at one moment, a reaction time
/// later. What it makes due waits for a turn of its own.
pub(crate) struct Pace {
    stream: Stream,
    reaction: Reaction,
    /// The reaction time of the next turn.
    delay: Duration,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    /// Nothing is due, but something may be at this time.
    Resting(Option<Timestamp>),
    Turn(Turn),
    Held {
        until: Timestamp,
    },
}

#[derive(Clone, Copy)]
struct Turn {
    /// It covers the work that was due by then.
    horizon: Timestamp,
    at: Timestamp,
    leave: Leave,
}

/// Whether a turn may write.
#[derive(Clone, Copy, PartialEq)]
enum Leave {
    Unasked,
    Given,
    GivenLate,
}

impl Pace {
    pub fn new(seed: Seed, component: &str, reaction: Reaction) -> Self {
        let mut stream = seed.stream(&format!("reactions of {component}"));
        let delay = Duration::from_millis(stream.random_range(reaction.clone()));
        Self { stream, reaction, delay, state: State::Resting(None) }
    }

    pub fn drawn_for(self, seed: Seed, component: &str) -> Self {
        Self::new(seed, component, self.reaction)
    }

    /// When the component gets to its first work, which falls due at `due`. This has to be asked
    /// whenever that may have changed.
    pub fn start_of(&mut self, due: Option<Timestamp>, cx: &Context) -> Option<Timestamp> {
        if let State::Held { until } = self.state {
            if cx.now < until {
                return due.map(|due| due.max(until));
            }
            let horizon = until.saturating_sub(SignedDuration::from_nanos(1)).unwrap_or(until);
            self.state = State::Turn(Turn { horizon, at: until, leave: Leave::GivenLate });
        }
        let start = self.advance(due, cx.now)?;
        if cx.is_hurried && matches!(self.state, State::Turn(_)) {
            Some(cx.now)
        } else {
            Some(start)
        }
    }

    fn advance(&mut self, due: Option<Timestamp>, now: Timestamp) -> Option<Timestamp> {
        // A backlog and a timer have waited since they fell due, and news only from now on.
        let has_waited = match self.state {
            State::Turn(turn) if due.is_some_and(|due| due <= turn.horizon) => {
                return Some(turn.at);
            }
            State::Turn(_) => {
                self.delay = Duration::from_millis(self.stream.random_range(self.reaction.clone()));
                true
            }
            State::Resting(timer) => due == timer,
            State::Held { .. } => false,
        };
        self.state = State::Resting(due);
        let horizon = if has_waited { due? } else { due?.max(now) };
        let at = time::after(horizon, self.delay);
        if horizon <= now {
            self.state = State::Turn(Turn { horizon, at, leave: Leave::Unasked });
        }
        Some(at)
    }

    /// Whether the present turn has been allowed to write.
    pub fn has_leave(&self) -> bool {
        matches!(self.state, State::Turn(turn) if turn.leave != Leave::Unasked)
    }

    pub fn give_leave(&mut self) {
        if let State::Turn(turn) = &mut self.state {
            turn.leave = Leave::Given;
        }
    }

    /// There is no turn before `until`. The one then does all that has piled up.
    pub fn hold(&mut self, until: Timestamp) {
        self.state = State::Held { until };
    }

    /// Whether the component is held, or has yet to finish what piled up meanwhile.
    pub fn is_late(&self) -> bool {
        matches!(self.state, State::Held { .. } | State::Turn(Turn { leave: Leave::GivenLate, .. }))
    }
}
