//! What a run starts from.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use podsim_hermetic::Experience;
use podsim_kube::jiff::Timestamp;
use podsim_story::{Behavior, BuiltIn, NodeSpec, PodSettings};

use crate::{
    ExitReporter, LevelFilter, Printing,
    faults::{Aim, Faults},
};

/// When a run starts, unless its setup says otherwise: 2025-01-01T00:00:00Z.
pub const EPOCH: Timestamp = Timestamp::constant(1_735_689_600, 0);

/// The settings of one run.
#[derive(Clone, Debug)]
pub struct Setup {
    /// Decides all that is left to chance.
    pub seed: u64,
    /// When a run on virtual time starts.
    pub start: Timestamp,
    /// Unless it is 0, the run differs in what no seed changes: it starts and ends later, and its
    /// resourceVersions are higher. Such runs show which parts of an ending are left to chance.
    pub variant: u32,
    /// The clients' default namespace. It exists from the start.
    pub namespace: String,
    /// The machines.
    pub nodes: Vec<NodeSpec>,
    /// What containers do.
    pub behaviors: Vec<Behavior>,
    /// The parts of the cluster that do not run.
    pub disabled: BTreeSet<BuiltIn>,
    /// The settings of the controllers with these names, where their own say nothing.
    pub pods: BTreeMap<String, PodSettings>,
    /// What goes wrong for the controllers.
    pub faults: Faults,
    /// Where the drawn ones strike.
    pub aim: Aim,
    /// Whether a scripted fault that never strikes is only a warning, as in a replay.
    pub faults_may_miss: bool,
    /// Whether the report has every write and the `tracing` output.
    pub keep_history: bool,
    /// The least that a log line has to be for a failure to show it.
    pub log_level: LevelFilter,
    /// Where the lines go that Rust code prints.
    pub printing: Printing,
    /// The bounds that turn a run without end into a failure.
    pub budget: Budget,
    /// What the run may use of the machine.
    pub io: Io,
    /// What has been seen of real peers. Each clone of a setup adds to the same.
    pub experience: Experience,
    /// How time passes.
    pub pace: Pace,
    /// What to say if the code under test ends the process.
    pub exit_reporter: Option<ExitReporter>,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            seed: 0,
            start: EPOCH,
            variant: 0,
            namespace: "default".into(),
            nodes: vec![NodeSpec::default()],
            behaviors: Vec::new(),
            disabled: BTreeSet::new(),
            pods: BTreeMap::new(),
            faults: Faults::none(),
            aim: Aim::Blind,
            faults_may_miss: false,
            keep_history: false,
            log_level: LevelFilter::INFO,
            printing: Printing::SHOWN,
            budget: Budget::default(),
            io: Io::None,
            experience: Experience::default(),
            pace: Pace::Virtual,
            exit_reporter: None,
        }
    }
}

/// How time passes in a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// The clock jumps from one timer to the next, and the seed decides everything.
    Virtual,
    /// The clock starts at the machine's time and keeps step with it, for a real cluster, or for
    /// a program that cannot follow virtual time.
    /// The run may use the network, and it does not repeat exactly.
    Wall {
        /// How many times faster than the machine's it runs.
        speed: f64,
    },
}

/// The bounds of a run.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// How many requests the controllers may make between them.
    pub requests: u64,
    /// Whether each hour of virtual time allows as many again. A long test is no loop.
    pub requests_renew: bool,
    /// How much virtual time may pass.
    pub time: Duration,
    /// How much real time may pass with no request, no write and no step of the virtual clock.
    pub stall: Duration,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            requests: 50_000,
            requests_renew: true,
            time: Duration::from_hours(30 * 24),
            stall: Duration::from_secs(20),
        }
    }
}

/// What a run may use of the machine that it runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Io {
    /// Nothing: the runtime has no I/O driver.
    None,
    /// Signals, listening sockets, and connections to this process's own. Any other fails the run.
    NoConnections,
    /// Everything.
    Network,
}
