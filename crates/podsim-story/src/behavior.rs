//! What containers do. A behavior states causes; the kubelet works out the statuses.

use std::collections::BTreeMap;
use std::time::Duration;

use podsim_kube::Quantity;
use wildmatch::WildMatch;

/// What the containers that it matches do. Of several behaviors, the first match wins.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Behavior {
    /// The containers that behave so. The match is made anew at each start.
    pub matcher: Matcher,
    /// One entry for each start of the container in its pod; the last one repeats. With none, an
    /// init container or a Job's container exits 0 after a second, and any other runs until stopped.
    pub runs: Vec<Run>,
    /// How the image arrives on a node. With `None` it is already there.
    pub pull: Option<Pull>,
}

/// Picks containers. All that is given must hold; in a glob, `*` and `?` are the wildcards.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matcher {
    /// A glob for the image, as the pod's spec writes it.
    pub image: Option<String>,
    /// A glob for the container's name.
    pub container: Option<String>,
    /// A glob for the pod's name.
    pub pod: Option<String>,
    /// A glob for the pod's namespace.
    pub namespace: Option<String>,
    /// A glob for the node's name.
    pub node: Option<String>,
    /// Labels that the pod must have.
    pub labels: BTreeMap<String, String>,
}

/// One life of a container's process. Times count from its start.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// When it exits by itself. With `None` it runs until stopped.
    pub exit_after: Option<Duration>,
    /// The code of that exit.
    pub exit_code: i32,
    /// When it passes its memory limit and is killed.
    pub oom_after: Option<Duration>,
    /// It cannot be started, as with a command that does not exist.
    pub start_error: bool,
    /// Until then it fails its startup, readiness and liveness probes.
    pub ready_after: Duration,
    /// When else it fails its probes.
    pub failing: Failing,
    /// What it does on SIGTERM.
    pub on_term: OnTerm,
    /// How the hooks in its spec go.
    pub hooks: Hooks,
    /// The lines that it writes as it starts.
    pub logs: Vec<String>,
    /// The text that it leaves as it exits.
    pub termination_message: Option<String>,
    /// The disk space that it fills.
    pub writes: Option<Writes>,
    /// The memory that it uses, which counts towards its limit and towards pressure on the node.
    pub uses: Option<Uses>,
}

/// The spans in which a process fails each probe.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Failing {
    /// For the startup probe.
    pub startup: Vec<Span>,
    /// For the readiness probe.
    pub readiness: Vec<Span>,
    /// For the liveness probe.
    pub liveness: Vec<Span>,
}

/// One of a container's three probes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProbeKind {
    /// `startupProbe`.
    Startup,
    /// `readinessProbe`.
    Readiness,
    /// `livenessProbe`.
    Liveness,
}

/// A stretch of time after a process's start: `20s..40s`, or `30s..`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    /// Its first instant.
    pub from: Duration,
    /// The first instant after it. With `None` it never ends.
    pub until: Option<Duration>,
}

/// A process's reaction to SIGTERM. Its own `exit_after` still counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnTerm {
    /// It exits.
    Exit {
        /// How long after the signal.
        after: Duration,
        /// With which code.
        code: i32,
    },
    /// It runs on until it is killed.
    Ignore,
}

impl Default for OnTerm {
    fn default() -> Self {
        Self::Exit { after: Duration::ZERO, code: 0 }
    }
}

/// How a container's lifecycle hooks go, if its spec has them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hooks {
    /// `lifecycle.postStart`.
    pub post_start: Hook,
    /// `lifecycle.preStop`.
    pub pre_stop: Hook,
}

/// How one hook goes. By default it succeeds at once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hook {
    /// How long it runs.
    pub takes: Duration,
    /// Whether it then fails.
    pub fails: bool,
}

/// Disk space that a process fills.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Writes {
    /// When it writes.
    pub after: Duration,
    /// The pod's volume that it fills. With `None` it fills the container's own file system.
    pub volume: Option<String>,
    /// How much it writes.
    pub size: Quantity,
}

/// Memory that a process uses from some time on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Uses {
    /// From when.
    pub after: Duration,
    /// How much.
    pub memory: Quantity,
}

/// How an image that is not on the node arrives.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pull {
    /// How long each attempt takes.
    pub takes: Duration,
    /// Why attempts fail, if they do.
    pub fails: Option<PullFailure>,
    /// How many attempts on a node fail. With `None`, all do.
    pub times: Option<u32>,
}

/// Why a pull fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullFailure {
    /// The registry has no such image.
    NotFound,
    /// The registry does not answer.
    Unreachable,
}

/// A container, as a [`Matcher`] sees it.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// Its image, as the pod's spec writes it.
    pub image: &'a str,
    /// Its name.
    pub container: &'a str,
    /// Its pod's name.
    pub pod: &'a str,
    /// Its pod's namespace.
    pub namespace: &'a str,
    /// Its node's name.
    pub node: &'a str,
    /// Its pod's labels.
    pub labels: &'a BTreeMap<String, String>,
}

impl Matcher {
    /// Whether all that is given holds for this container.
    pub fn matches(&self, subject: &Subject<'_>) -> bool {
        let globs = [
            (&self.image, subject.image),
            (&self.container, subject.container),
            (&self.pod, subject.pod),
            (&self.namespace, subject.namespace),
            (&self.node, subject.node),
        ];
        self.labels.iter().all(|(key, value)| subject.labels.get(key) == Some(value))
            && globs
                .into_iter()
                .all(|(glob, text)| glob.as_ref().is_none_or(|g| WildMatch::new(g).matches(text)))
    }
}
