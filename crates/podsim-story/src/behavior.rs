//! What containers do. A behavior states causes; the kubelet works out the statuses.

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use podsim_kube::{Quantity, duration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::form::{self, Amount, Invalid, Time, TimeSpan};
use crate::spelling::is_default;

/// What the containers that it matches do. Of several behaviors, the first match wins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "a behavior")]
pub struct Behavior {
    /// The containers that behave so. All that is given must hold, anew at each start.
    #[serde(rename = "match", skip_serializing_if = "is_default")]
    pub matcher: Matcher,
    /// One entry for each start of the container in its pod; the last one repeats. With none, an
    /// init container or a Job's container exits 0 after a second, and any other runs until stopped.
    #[serde(skip_serializing_if = "is_default")]
    pub runs: Vec<Run>,
    /// The image is not on the node, and arrives so.
    #[serde(skip_serializing_if = "is_default")]
    pub pull: Option<Pull>,
    /// What the commands do that a client runs in the container. The first rule that matches wins.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-single" = true))]
    pub exec: Vec<ExecRule>,
}

/// Picks containers. All that is given must hold; in a glob, `*` and `?` are the wildcards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "a behavior's match")]
pub struct Matcher {
    /// A glob for the image, as the pod's spec writes it.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<String>,
    /// A glob for the container's name.
    #[serde(skip_serializing_if = "is_default")]
    pub container: Option<String>,
    /// A glob for the pod's name.
    #[serde(skip_serializing_if = "is_default")]
    pub pod: Option<String>,
    /// A glob for the pod's namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
    /// A glob for the node's name.
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    /// Labels that the pod must have.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "form::labels")]
    pub labels: BTreeMap<String, String>,
}

/// One life of a container's process. Times count from its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(title = "a run")]
pub struct Run {
    /// When the process exits by itself. Otherwise it runs until stopped.
    #[serde(skip_serializing_if = "is_default", with = "Time")]
    pub exit_after: Option<Duration>,
    /// The code of the exit by itself, 0 unless given. For the code after SIGTERM, use `onTerm`.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(title = "an exit code", range(min = 0, max = 255), extend("x-needs" = ["exitAfter"]))]
    pub exit_code: i32,
    /// When the process passes its memory limit and is killed.
    #[serde(skip_serializing_if = "is_default", with = "Time")]
    pub oom_after: Option<Duration>,
    /// The process cannot be started, as with a command that does not exist.
    #[serde(skip_serializing_if = "is_default")]
    pub start_error: bool,
    /// Until then the process fails its startup, readiness and liveness probes.
    #[serde(skip_serializing_if = "is_default", with = "Time")]
    pub ready_after: Duration,
    /// When else the process fails its probes.
    #[serde(skip_serializing_if = "is_default")]
    pub failing: Failing,
    /// What the process does on SIGTERM. By default it exits 0 at once.
    #[serde(skip_serializing_if = "is_default")]
    pub on_term: OnTerm,
    /// How the hooks in the container's spec go. By default they succeed at once.
    #[serde(skip_serializing_if = "is_default")]
    pub hooks: Hooks,
    /// The lines that the process writes as it starts.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-single" = true))]
    pub logs: Vec<String>,
    /// The text that the process leaves as it exits.
    #[serde(skip_serializing_if = "is_default")]
    pub termination_message: Option<String>,
    /// The disk space that the process fills.
    #[serde(skip_serializing_if = "is_default")]
    pub writes: Option<Writes>,
    /// The memory that the process uses, which counts towards its limit and towards pressure on the node.
    #[serde(skip_serializing_if = "is_default")]
    pub uses: Option<Uses>,
}

/// The spans in which a process fails each probe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Failing {
    /// For the startup probe.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-single" = true))]
    pub startup: Vec<Span>,
    /// For the readiness probe.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-single" = true))]
    pub readiness: Vec<Span>,
    /// For the liveness probe.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-single" = true))]
    pub liveness: Vec<Span>,
}

/// One of a container's three probes.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a probe")]
pub enum ProbeKind {
    /// `startupProbe`.
    Startup,
    /// `readinessProbe`.
    Readiness,
    /// `livenessProbe`.
    Liveness,
}

/// A stretch of time after a start: `20s..40s`, or `30s..`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "TimeSpan")]
pub struct Span {
    /// The first instant.
    pub from: Duration,
    /// The first instant after the span. With `None` it never ends.
    pub until: Option<Duration>,
}

impl FromStr for Span {
    type Err = Invalid;

    /// Either end may be left out.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let no_span =
            || Invalid::new(format!("`{text}` is not a span such as `20s..40s` or `30s..`"));
        let (from, until) = text.split_once("..").ok_or_else(no_span)?;
        let end = |text: &str| match text.trim() {
            "" => Ok(None),
            time => duration::parse(time).map(Some).map_err(Invalid::new),
        };
        let span = Self { from: end(from)?.unwrap_or_default(), until: end(until)? };
        if span.until.is_some_and(|until| until <= span.from) {
            return Err(Invalid::new("this span does not end after it starts"));
        }
        Ok(span)
    }
}

impl TryFrom<String> for Span {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(Span { from, until }: Span) -> Self {
        format!("{}..{}", duration::format(from), until.map(duration::format).unwrap_or_default())
    }
}

/// A process's reaction to SIGTERM. Its own time to exit still counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnTerm {
    /// The process runs on until it is killed.
    Ignore,
    /// The process exits.
    #[serde(untagged)]
    Exit {
        /// How long after the signal the process exits.
        #[serde(rename = "exitAfter", default, skip_serializing_if = "is_default", with = "Time")]
        after: Duration,
        /// The code of that exit.
        #[serde(rename = "exitCode", default, skip_serializing_if = "is_default")]
        #[schemars(title = "an exit code", range(min = 0, max = 255))]
        code: i32,
    },
}

impl Default for OnTerm {
    fn default() -> Self {
        Self::Exit { after: Duration::ZERO, code: 0 }
    }
}

/// How a container's lifecycle hooks go, if its spec has them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Hooks {
    /// For `lifecycle.postStart`.
    #[serde(skip_serializing_if = "is_default")]
    pub post_start: Hook,
    /// For `lifecycle.preStop`.
    #[serde(skip_serializing_if = "is_default")]
    pub pre_stop: Hook,
}

/// How one hook goes. By default it succeeds at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Hook {
    /// How long the hook runs.
    #[serde(skip_serializing_if = "is_default", with = "Time")]
    pub takes: Duration,
    /// Whether the hook then fails.
    #[serde(skip_serializing_if = "is_default")]
    pub fails: bool,
}

/// Disk space that a process fills.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Writes {
    /// When the process writes.
    #[serde(default, skip_serializing_if = "is_default", with = "Time")]
    pub after: Duration,
    /// The pod's volume that it fills. Without one it fills the container's own file system.
    #[serde(skip_serializing_if = "is_default")]
    pub volume: Option<String>,
    /// How much it writes.
    #[schemars(with = "Amount")]
    pub size: Quantity,
}

/// Memory that a process uses from some time on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Uses {
    /// From when the process uses the memory.
    #[serde(default, skip_serializing_if = "is_default", with = "Time")]
    pub after: Duration,
    /// How much it uses.
    #[schemars(with = "Amount")]
    pub memory: Quantity,
}

/// What a command prints and returns, when a client runs it in a container.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a rule for exec")]
pub struct ExecRule {
    /// A glob for the whole command: a list of words, or in a file also a line with a shell's quoting.
    /// The words are joined by spaces before they are compared, so a `*` can stand for several.
    #[schemars(schema_with = "form::command_words")]
    pub command: Vec<String>,
    /// The command's standard output, exactly. No line end is added.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stdout: String,
    /// The command's standard error, exactly.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stderr: String,
    /// The command's exit code, 0 unless given.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(title = "an exit code", range(min = 0, max = 255))]
    pub exit_code: i32,
    /// How long the command runs before it prints and exits. If the container ends sooner, the
    /// command prints nothing and exits with 137.
    #[serde(default, skip_serializing_if = "is_default", with = "Time")]
    pub takes: Duration,
}

/// A behavior that no container followed, or one of its `exec` rules that no command did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unmatched {
    /// The behavior's index.
    pub behavior: usize,
    /// The rule's index in it, if the behavior itself matched.
    pub exec_rule: Option<usize>,
}

impl Unmatched {
    /// Says so, of a behavior that goes by `name`.
    pub fn describe(self, name: &str) -> String {
        match self.exec_rule {
            Some(index) => format!("`exec` rule {} of {name} matched no command", index + 1),
            None => format!("{name} matched no container"),
        }
    }
}

impl ExecRule {
    /// Whether this rule is for a command of these words.
    pub fn matches(&self, command: &[String]) -> bool {
        WildMatch::new(&self.command.join(" ")).matches(&command.join(" "))
    }
}

/// How an image that is not on the node arrives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pull {
    /// How long each attempt takes.
    #[serde(skip_serializing_if = "is_default", with = "Time")]
    pub takes: Duration,
    /// Why attempts fail, if they do.
    #[serde(skip_serializing_if = "is_default")]
    pub fails: Option<PullFailure>,
    /// How many attempts on a node fail. Unless this is given, all do.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-needs" = ["fails"]))]
    pub times: Option<u32>,
}

/// Why a pull fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(title = "a way for a pull to fail")]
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
