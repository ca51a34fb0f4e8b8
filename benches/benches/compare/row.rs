//! One line of the table.

use std::{
    fmt,
    time::{Duration, Instant},
};

use crate::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Figure {
    Time(Duration),
    PerSecond(f64),
    Mebibytes(f64),
    Count(usize),
}

#[derive(Clone, Copy)]
pub enum Target {
    /// podsim is at least this many times as good as what stands beside it.
    Gains(f64),
    /// It costs at most this many times as much.
    Costs(f64),
    /// It equals what stands beside it.
    All,
    /// It is only shown.
    None,
}

pub struct Row {
    pub work: String,
    pub ours: Figure,
    pub beside: (String, Figure),
    pub target: Target,
}

impl Row {
    pub fn new(work: &str, ours: Figure, (peer, theirs): (&str, Figure), target: Target) -> Self {
        Self { work: work.to_owned(), ours, beside: (peer.to_owned(), theirs), target }
    }
}

impl Figure {
    fn cost(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::PerSecond(rate) => rate.recip(),
            Self::Mebibytes(size) => size,
            Self::Count(count) => count as f64,
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => write!(f, "{time:.1?}"),
            Self::PerSecond(rate) => write!(f, "{rate:.0}/s"),
            Self::Mebibytes(size) => write!(f, "{size:.0} MiB"),
            Self::Count(count) => write!(f, "{count}"),
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, ours, beside: (peer, theirs), target } = self;
        let cost = ours.cost() / theirs.cost();
        let times = |ratio: f64, what| {
            let digits = if ratio < 100.0 { 2 } else { 0 };
            format!("{ratio:.digits$} times as {what}")
        };
        let (ratio, bound, is_met) = match *target {
            Target::Gains(least) => {
                (times(cost.recip(), "fast"), format!("≥ {least}"), cost * least <= 1.0)
            }
            Target::Costs(most) => (times(cost, "much"), format!("≤ {most}"), cost <= most),
            Target::All => (String::new(), "all".to_owned(), ours == theirs),
            Target::None => {
                return write!(
                    f,
                    "| {work} | {ours} | {peer}: {theirs} | {} | |",
                    times(cost, "much")
                );
            }
        };
        let verdict = if is_met { "met" } else { "**missed**" };
        write!(f, "| {work} | {ours} | {peer}: {theirs} | {ratio} | {bound}: {verdict} |")
    }
}

pub fn time(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

pub fn median(samples: usize, sample: impl FnMut() -> Result<Duration>) -> Result<Duration> {
    std::iter::repeat_with(sample).take(samples).collect::<Result<_>>().map(middle)
}

pub fn middle(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
