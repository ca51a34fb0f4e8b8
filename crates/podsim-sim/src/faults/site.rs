//! The places at which a fault can strike.

use std::{fmt, time::Duration};

use podsim_api::{self as api, Kinds, Resource, ResourceCall, Subresource};
use podsim_story::BuiltIn;
use wildmatch::WildMatch;

use super::{ClusterEffect, Effect, Fault, RequestEffect, Verb};

/// The kind by which faults know the messages to the sink.
const SINK: &str = "sink";

/// One request, message to the sink, watch event, start of an instance or a pod, or reaction.
pub(crate) struct Site<'a> {
    pub occasion: Occasion,
    /// Empty where the cluster itself is struck.
    pub controller: &'a str,
    pub verb: Verb,
    /// None for a message to the sink, the start of an instance and a reaction.
    pub resource: Option<&'a Resource>,
    pub subresource: &'a str,
    /// Empty for a whole collection.
    pub name: &'a str,
}

/// What happens at a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Occasion {
    /// A request. Only one that carries a resourceVersion can conflict.
    Request { can_conflict: bool },
    /// A read that allows a stale answer is about to be served; its kind has had this many writes.
    StaleableRead { writes: u32 },
    /// A message to the sink.
    Message,
    /// A watch event arrives.
    Event,
    /// An instance of the controller starts.
    InstanceStarts,
    /// This component of the cluster is about to write.
    Reaction(BuiltIn),
    /// The named pod starts to run.
    PodStarts,
    /// A pod starts to run on the named node.
    NodeRunsPod,
}

/// How many sites of one sort there have been, up to and with this one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Nth {
    pub of_all: u32,
    pub with_precondition: u32,
}

impl Nth {
    pub fn count(&mut self, site: &Site<'_>) -> Self {
        self.of_all += 1;
        self.with_precondition += u32::from(site.has_precondition());
        *self
    }
}

impl Occasion {
    /// The same without its details: an `nth` counts among the sites of one class.
    pub fn class(self) -> Self {
        match self {
            Self::Request { .. } => Self::Request { can_conflict: false },
            Self::StaleableRead { .. } => Self::StaleableRead { writes: 0 },
            other => other,
        }
    }
}

impl<'a> Site<'a> {
    /// The site of a controller's request.
    pub fn of_call(controller: &'a str, call: &'a ResourceCall) -> Self {
        let verb = match call.verb() {
            // A WebSocket starts with a GET.
            _ if call.target.subresource == Some(Subresource::Exec) => Verb::Create,
            api::Verb::Get => Verb::Get,
            api::Verb::List => Verb::List,
            api::Verb::Watch => Verb::Watch,
            api::Verb::Create => Verb::Create,
            api::Verb::Update => Verb::Update,
            api::Verb::Patch => Verb::Patch,
            api::Verb::Delete | api::Verb::DeleteCollection => Verb::Delete,
        };
        Self {
            occasion: Occasion::Request { can_conflict: call.precondition().is_some() },
            controller,
            verb,
            resource: Some(&call.target.resource),
            subresource: call.target.subresource.map_or("", Subresource::name),
            name: call.object_name(),
        }
    }

    /// A site that is about no object.
    pub fn bare(occasion: Occasion, controller: &'a str) -> Self {
        Self { occasion, controller, verb: Verb::Update, resource: None, subresource: "", name: "" }
    }

    pub fn has_precondition(&self) -> bool {
        self.occasion == Occasion::Request { can_conflict: true }
    }

    fn admits(&self, fault: &Fault) -> bool {
        let is_for_the_server = matches!(self.occasion, Occasion::Request { .. });
        let is_request = is_for_the_server || self.occasion == Occasion::Message;
        match fault.effect {
            Effect::Request(RequestEffect::LostAnswer(_)) => {
                is_request && (self.verb.is_write() || fault.verb.is_some())
            }
            Effect::Request(RequestEffect::LateWrite { .. }) => {
                is_for_the_server && self.verb.is_write()
            }
            Effect::Request(RequestEffect::ServerRestart(_)) => is_for_the_server,
            Effect::ClockSkew(_) => self.occasion == Occasion::InstanceStarts,
            Effect::SlowComponent(slow) => self.occasion == Occasion::Reaction(slow.name),
            Effect::Request(_) => is_request,
            Effect::StaleRead(_) => matches!(self.occasion, Occasion::StaleableRead { .. }),
            Effect::Watch(_) => self.occasion == Occasion::Event,
            Effect::Cluster(ClusterEffect::KillNode { .. }) => {
                self.occasion == Occasion::NodeRunsPod
            }
            Effect::Cluster(_) => self.occasion == Occasion::PodStarts,
        }
    }

    /// Whether `fault` would strike here at `now`, leaving its `nth` aside.
    pub fn matches(&self, fault: &Fault, now: Duration) -> bool {
        let holds = |wanted: &Option<String>, test: &dyn Fn(&str) -> bool| {
            wanted.as_deref().is_none_or(test)
        };
        self.admits(fault)
            && (!fault.precondition || self.has_precondition())
            && fault
                .during
                .is_none_or(|span| span.from <= now && span.until.is_none_or(|until| now < until))
            && fault.verb.is_none_or(|verb| {
                verb == self.verb || (verb == Verb::Write && self.verb.is_write())
            })
            && holds(&fault.controller, &|name| name == self.controller)
            && holds(&fault.subresource, &|name| name == self.subresource)
            && holds(&fault.kind, &|kind| {
                self.resource.map_or(kind == SINK, |resource| resource.answers_to(kind))
            })
            && holds(&fault.name, &|glob| WildMatch::new(glob).matches(self.name))
    }

    /// Whether the word by which `fault` names this site's kind belongs to a custom kind.
    pub fn is_namesake(&self, fault: &Fault, kinds: impl FnOnce() -> Kinds) -> bool {
        let word =
            fault.kind.as_ref().filter(|_| self.resource.is_some_and(Resource::yields_its_names));
        word.is_some_and(|word| kinds().resolve(word).is_some_and(|meant| meant.is_custom))
    }

    /// The scripted fault that does `effect` at the `nth` site like this one, and nowhere else.
    pub fn aim(&self, effect: Effect, nth: Nth) -> Fault {
        let mut fault = match effect {
            // Shrinking and replaying must not move a conflict to where none can be.
            Effect::Request(RequestEffect::Error(409)) => {
                Fault::new(effect).precondition().nth(nth.with_precondition)
            }
            _ => Fault::new(effect).nth(nth.of_all),
        };
        if !self.name.is_empty() {
            fault = fault.name(self.name);
        }
        match self.occasion {
            Occasion::PodStarts | Occasion::NodeRunsPod | Occasion::Reaction(_) => fault,
            Occasion::InstanceStarts => fault.controller(self.controller),
            Occasion::Event => fault.controller(self.controller).kind(self.kind()),
            Occasion::Request { .. } | Occasion::Message | Occasion::StaleableRead { .. } => {
                fault.controller(self.controller).kind(self.kind()).verb(self.verb)
            }
        }
    }

    /// The name by which a recorded fault knows the resource. Both Event APIs share theirs.
    pub fn kind(&self) -> String {
        match self.resource {
            Some(it) if it.is_custom || it.yields_its_names() => it.id.to_string(),
            Some(resource) => resource.singular.clone(),
            None => SINK.to_owned(),
        }
    }
}

impl fmt::Display for Site<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let resource = match (self.resource, self.occasion) {
            (Some(resource), _) => resource,
            (None, Occasion::InstanceStarts) => return f.write_str("a start"),
            (None, Occasion::Reaction(name)) => return write!(f, "a write of {name}"),
            (None, _) => return write!(f, "send {SINK}/{}", self.name),
        };
        match self.occasion {
            Occasion::Request { .. } | Occasion::StaleableRead { .. } => {
                write!(f, "{} ", self.verb)?;
            }
            Occasion::Event => f.write_str("an event of ")?,
            _ => {}
        }
        match self.name {
            "" => f.write_str(resource.id.plural())?,
            name => write!(f, "{}/{name}", resource.singular)?,
        }
        match self.subresource {
            "" => Ok(()),
            subresource => write!(f, " {subresource}"),
        }
    }
}
