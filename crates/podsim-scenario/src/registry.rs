//! What a scenario may name beyond the format itself: controllers, and views of a pod.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use k8s_openapi::api::core::v1::{Event, Node, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use podsim_kube::Clock;
use podsim_sim::{Actor, Setup, World};
use podsim_story::PodSettings;
use serde_json::Value;

use crate::{Sink, View};

/// A kind of controller that scenarios may list under `controllers`.
pub trait ControllerKind: Send + Sync {
    /// Says what is wrong with a scenario's settings for it.
    fn check(&self, settings: &Value) -> Result<(), String>;

    /// Settings as they were written, with what each file says in place of its path, so that a
    /// saved scenario needs no other file. Paths are relative to `_folder`.
    fn with_files(&self, settings: Value, _folder: &Path) -> Result<Value, String> {
        Ok(settings)
    }

    /// The JSON Schema of those settings, for editors. By default it allows anything.
    fn schema(&self) -> Value {
        Value::Bool(true)
    }

    /// Runs it, with settings that have passed [`check`](Self::check). Each start calls this anew.
    fn run(&self, settings: &Value, wiring: Wiring) -> BoxFuture<'static, Result<(), String>>;

    /// The JSON Schema of what it sends to the sink, if it sends anything.
    fn message_schema(&self) -> Option<Value> {
        None
    }
}

/// What a controller is given at each start.
pub struct Wiring {
    /// Its client of the cluster.
    pub client: Client,
    /// The cluster's clock.
    pub clock: Clock,
    /// The [runner's sink](crate::Runner::sink), to send to.
    pub sink: Sink,
}

/// A pod with its surroundings, at one moment.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PodFacts<'a> {
    /// The pod.
    pub pod: &'a Pod,
    /// Its node, if it is bound to one that exists.
    pub node: Option<&'a Node>,
    /// The cluster's nodes, if the scheduler has found it none.
    pub nodes: &'a [Node],
    /// The Events about it.
    pub events: &'a [Event],
    /// The Events about its node, if the view asks for them.
    pub node_events: &'a [Event],
    /// The moment.
    pub now: Timestamp,
}

/// The controllers and views that scenarios can use. The default has the classifier's views.
#[derive(Clone)]
pub struct Registry {
    controllers: BTreeMap<String, Arc<dyn ControllerKind>>,
    views: BTreeMap<String, View>,
    pub(crate) under_test: Option<CodeUnderTest>,
    /// Whether a scenario may speak of a program that is not given, because it is only read.
    pub may_lack_the_program: bool,
    /// Where runs take their budgets and their use of the machine from.
    pub setup: Setup,
}

/// What runs as the controllers that a scenario lists and that the registry lacks.
#[derive(Clone)]
pub(crate) enum CodeUnderTest {
    /// A Rust test's function, which starts those controllers and may add checks.
    Test(Arc<dyn Fn(&World) + Send + Sync>),
    Program(Arc<dyn Actor>, PodSettings),
}

/// A program's name in a scenario that gives it none.
pub(crate) const PROGRAM: &str = "command";

impl Default for Registry {
    fn default() -> Self {
        let empty = Self {
            controllers: BTreeMap::new(),
            views: BTreeMap::new(),
            under_test: None,
            may_lack_the_program: false,
            setup: Setup::default(),
        };
        crate::views::CLASSIFIER
            .iter()
            .fold(empty, |registry, (key, view)| registry.with_view(key, *view))
    }
}

impl Registry {
    /// Lets scenarios list `name` under `controllers`.
    #[must_use]
    pub fn with_controller(mut self, name: &str, kind: impl ControllerKind + 'static) -> Self {
        self.controllers.insert(name.to_owned(), Arc::new(kind));
        self
    }

    /// Lets expectations on pods have the key `key`.
    #[must_use]
    pub fn with_view(mut self, key: &str, view: View) -> Self {
        self.views.insert(key.to_owned(), view);
        self
    }

    /// Lets scenarios list any controller. `prepare` starts those before the first step, and may
    /// add checks.
    #[must_use]
    pub fn with_test(self, prepare: impl Fn(&World) + Send + Sync + 'static) -> Self {
        Self { under_test: Some(CodeUnderTest::Test(Arc::new(prepare))), ..self }
    }

    /// Lets scenarios list `program` under any name. One that does not list it calls it `command`.
    /// The scenario's settings for it hold where `settings` say nothing.
    #[must_use]
    pub fn with_program(self, program: Arc<dyn Actor>, settings: PodSettings) -> Self {
        Self { under_test: Some(CodeUnderTest::Program(program, settings)), ..self }
    }

    /// The controllers that a scenario lists and that are the code under test.
    pub fn under_test_in<'a>(&self, scenario: &'a crate::Scenario) -> Vec<&'a str> {
        let listed = scenario.controllers.iter().map(|listed| listed.name.as_str());
        listed.filter(|name| self.controller(name).is_none()).collect()
    }

    pub(crate) fn has_a_program(&self) -> bool {
        matches!(self.under_test, Some(CodeUnderTest::Program(..)))
    }

    pub(crate) fn controller(&self, name: &str) -> Option<&Arc<dyn ControllerKind>> {
        self.controllers.get(name)
    }

    pub(crate) fn controller_names(&self) -> impl Iterator<Item = &str> {
        self.controllers.keys().map(String::as_str)
    }

    pub(crate) fn view(&self, key: &str) -> Option<View> {
        self.views.get(key).copied()
    }

    pub(crate) fn view_keys(&self) -> impl Iterator<Item = &str> {
        self.views.keys().map(String::as_str)
    }
}
