//! One run of a container, as the runtime knows it.
//!
//! Nothing ticks here: a process knows when it will end, and a signal brings that end forward.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use podsim_kube::Quantity;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{exec::Rule, image::Image};
use crate::{
    behavior::{OnTerm, Run},
    frame::time,
};

pub(super) struct Process {
    /// What its container ID is made from.
    pub id: u64,
    pub image: Arc<Image>,
    pub run: Arc<Run>,
    pub exec_rules: Arc<[Rule]>,
    /// How often the container was started before.
    pub restarts: i32,
    pub started: Timestamp,
    end: Option<End>,
    followers: Vec<UnboundedSender<Timestamp>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct End {
    pub at: Timestamp,
    pub how: Exit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Exit {
    Code(i32),
    Killed,
    OutOfMemory,
    NeverStarted,
}

impl Exit {
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Killed | Self::OutOfMemory => 137,
            Self::NeverStarted => 128,
        }
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Code(0) => "Completed",
            Self::Code(_) | Self::Killed => "Error",
            Self::OutOfMemory => "OOMKilled",
            Self::NeverStarted => "StartError",
        }
    }
}

impl Process {
    pub fn start(id: u64, image: Arc<Image>, run: Arc<Run>, restarts: i32, now: Timestamp) -> Self {
        let ends = [
            (run.start_error.then_some(Duration::ZERO), Exit::NeverStarted),
            (run.oom_after, Exit::OutOfMemory),
            (run.exit_after, Exit::Code(run.exit_code)),
        ];
        let end = ends
            .into_iter()
            .filter_map(|(after, how)| Some(End { at: time::after(now, after?), how }))
            .min_by_key(|end| end.at);
        let (exec_rules, followers) = Default::default();
        Self { id, image, run, exec_rules, restarts, started: now, end, followers }
    }

    /// Has the kernel kill it once it uses more than `limit`.
    pub fn limit_memory(&mut self, limit: Quantity) {
        if let Some(uses) = self.run.uses.filter(|uses| uses.memory > limit) {
            self.end_by(time::after(self.started, uses.after), Exit::OutOfMemory);
        }
    }

    /// Sends it SIGTERM.
    pub fn terminate(&mut self, now: Timestamp) {
        if let OnTerm::Exit { after, code } = self.run.on_term {
            self.end_by(time::after(now, after), Exit::Code(code));
        }
    }

    /// Sends it SIGKILL at that time, if it then still runs.
    pub fn kill(&mut self, at: Timestamp) {
        self.end_by(at, Exit::Killed);
    }

    fn end_by(&mut self, at: Timestamp, how: Exit) {
        if self.end.is_none_or(|end| at < end.at) {
            self.end = Some(End { at, how });
            self.followers.retain(|follower| follower.send(at).is_ok());
        }
    }

    /// When it ends, and then each earlier time that a signal brings.
    pub fn follow_end(&mut self) -> UnboundedReceiver<Timestamp> {
        let (follower, ends) = unbounded_channel();
        self.followers.retain(|follower| !follower.is_closed());
        if self.ends_at().is_none_or(|at| follower.send(at).is_ok()) {
            self.followers.push(follower);
        }
        ends
    }

    /// When it ends unless it gets another signal. This may be past.
    pub fn ends_at(&self) -> Option<Timestamp> {
        self.end.map(|end| end.at)
    }

    /// How it has ended, if it has.
    pub fn ended(&self, now: Timestamp) -> Option<End> {
        self.end.filter(|end| end.at <= now)
    }

    pub fn runs(&self, now: Timestamp) -> bool {
        self.ended(now).is_none()
    }
}
