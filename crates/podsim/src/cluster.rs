//! What a test works with.

use std::{fmt::Debug, time::Duration};

use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, Patch, PatchParams},
};
use podsim_kube::yaml;
use podsim_sim::{Settling, World};
use podsim_story::{Source, Step};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Connection, Controller, ControllerOutput, FailureKind, Recording, Result, State, Write,
};

/// How long [`Cluster::until`] waits.
const PATIENCE: Duration = Duration::from_hours(1);

/// The running cluster of one seed.
///
/// What the test does through it meets no faults and takes no time. Time passes only while the
/// test waits, here or with `tokio::time`, and then jumps from one timer to the next.
///
/// The closures of checks and waits run inside the cluster, so they must not call back into it.
#[derive(Clone, Debug)]
pub struct Cluster {
    world: World,
    settling: Settling,
}

impl Cluster {
    pub(crate) fn new(world: &World, settling: Option<Settling>) -> Self {
        Self { world: world.clone(), settling: settling.unwrap_or(Settling::Eventually) }
    }

    #[cfg(feature = "evict")]
    pub(crate) fn clock(&self) -> podsim_kube::Clock {
        self.world.clock().clone()
    }
}

/// # Acting
impl Cluster {
    /// A client for the test itself.
    pub fn client(&self) -> Client {
        self.connection().into_client()
    }

    /// The service behind [`client`](Self::client).
    pub fn connection(&self) -> Connection {
        self.world.connection()
    }

    /// The test's access to one kind of object in the run's namespace.
    pub fn api<K>(&self) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        Api::default_namespaced(self.client())
    }

    /// Creates or updates an object, as `kubectl apply --server-side --force-conflicts`.
    ///
    /// It may be a typed object or JSON. A field that its kind does not have is an error.
    ///
    /// The cluster first completes its reactions to earlier writes. A new namespace or CRD can be
    /// used as soon as this returns; any other reaction takes a few milliseconds.
    pub async fn apply(&self, object: &impl Serialize) -> Result {
        let object = serde_json::to_value(object)?;
        let text = |value: &Value, field: &str| match value.as_str() {
            Some(text) => Ok(text.to_owned()),
            None => Err(format!("cannot apply an object without `{field}`")),
        };
        let api_version = text(&object["apiVersion"], "apiVersion")?;
        let kind = text(&object["kind"], "kind")?;
        let name = text(&object["metadata"]["name"], "metadata.name")?;
        self.world.complete_reactions().await;
        let is_foundation = matches!(kind.as_str(), "Namespace" | "CustomResourceDefinition");
        let resources = self.world.backend().kinds();
        let resource = resources
            .iter()
            .find(|resource| resource.api_version == api_version && resource.kind == kind)
            .ok_or_else(|| {
                format!("the server has no {kind} in {api_version}; is its CRD applied?")
            })?;
        let described = ApiResource {
            group: resource.id.group().to_owned(),
            version: resource.version.clone(),
            plural: resource.id.plural().to_owned(),
            api_version,
            kind,
        };
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(self.world.namespace());
        let api: Api<DynamicObject> = match resource.namespaced {
            true => Api::namespaced_with(self.client(), namespace, &described),
            false => Api::all_with(self.client(), &described),
        };
        let params = PatchParams::apply("podsim").force().validation_strict();
        match api.patch(&name, &params, &Patch::Apply(&object)).await {
            Ok(_) => {
                if is_foundation {
                    self.world.complete_reactions().await;
                }
                Ok(())
            }
            Err(kube::Error::Api(status)) => {
                Err(format!("cannot apply {}/{name}: {}", resource.singular, status.message).into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// [Applies](Self::apply) each object of a YAML or JSON text, read as kubectl reads it.
    pub async fn apply_yaml(&self, manifests: &str) -> Result {
        for (_, object) in yaml::objects(manifests.as_bytes())? {
            self.apply(&object).await?;
        }
        Ok(())
    }

    /// Takes a list of steps, as values or as a scenario writes them: evictions, drains, failing nodes
    /// and the rest.
    ///
    /// ```
    /// # podsim::Sim::new().run(async |cluster| {
    /// cluster.steps("
    ///     - stopNode: node-1
    ///     - expect: {object: node/node-1, match: {spec: {taints: [{effect: NoSchedule}]}}}
    /// ").await?;
    ///
    /// use podsim::story::{Action, Check, Expectation, Step, Subject};
    /// cluster.steps([
    ///     Step::from(Action::StartNode("node-1".into())),
    ///     Expectation::new(Subject::named("node", "node-1"), [Check::Ready(true)]).into(),
    /// ]).await?;
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// With every mistake in the steps, before any is taken, or else with the first step that fails.
    pub async fn steps(&self, steps: impl Into<Source<Vec<Step>>>) -> Result {
        let yaml = steps.into().to_yaml()?;
        Ok(podsim_scenario::take_steps(&self.world, &yaml).await?)
    }
}

/// # Controllers
impl Cluster {
    /// Starts a controller: [`start`](Self::start) with [`Controller::new`].
    pub fn controller<F>(&self, name: &str, run: impl Fn(Client) -> F + Send + Sync + 'static)
    where
        F: Future<Output: ControllerOutput> + Send + 'static,
    {
        self.start(Controller::new(name, run));
    }

    /// Starts a controller. A second one of the same name fails the run.
    pub fn start(&self, controller: Controller) {
        if let Err(error) = self.world.start_controller(controller.0) {
            self.world.fail(self.world.failure(FailureKind::Setup, error.to_string()));
        }
    }

    /// Crashes a controller, which stays down.
    pub fn crash(&self, controller: &str) -> Result {
        Ok(self.world.crash(controller)?)
    }

    /// Sends a program SIGTERM, and waits until it has ended or its grace period is over. It stays
    /// down. A controller that is a Rust function crashes.
    pub async fn stop(&self, controller: &str) -> Result {
        Ok(self.world.stop(controller).await?)
    }

    /// Starts a controller afresh. If it is running, it crashes first.
    pub fn restart(&self, controller: &str) -> Result {
        Ok(self.world.restart(controller)?)
    }

    /// Makes a controller's watch events of one kind, such as `pod`, wait.
    pub fn hold(&self, controller: &str, kind: &str) -> Result {
        Ok(self.world.hold(controller, Some(kind))?)
    }

    /// Lets the events that were held arrive, all at once.
    pub fn release(&self, controller: &str, kind: &str) -> Result {
        Ok(self.world.release(controller, Some(kind))?)
    }
}

/// # Waiting and looking
impl Cluster {
    /// The virtual time since the start of the run.
    pub fn elapsed(&self) -> Duration {
        self.world.clock().elapsed()
    }

    /// Looks at the cluster as it is now.
    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        self.world.with_state(look)
    }

    /// Starts to record a [`Timeline`](crate::Timeline).
    pub fn record(&self) -> Recording {
        Recording::start(&self.world)
    }

    /// Lets virtual time pass.
    pub async fn wait(&self, time: Duration) {
        self.world.clock().sleep(time).await;
    }

    /// [Waits](Self::until_within) for up to an hour until `holds` is true.
    pub async fn until(
        &self,
        what: &str,
        holds: impl FnMut(&State) -> bool + Send + 'static,
    ) -> Result {
        self.until_within(what, PATIENCE, holds).await
    }

    /// Waits until `holds` is true. It looks now and after every write, so it misses no brief state.
    ///
    /// If faults took some of the time, they pause and it starts anew; so it is an error only if
    /// the controller had that long in peace. A scripted fault without an `nth` earns no more time.
    pub async fn until_within(
        &self,
        what: &str,
        within: Duration,
        holds: impl FnMut(&State) -> bool + Send + 'static,
    ) -> Result {
        Ok(self.world.until(what, within, holds).await?)
    }

    /// Waits until the controllers have come to rest, so that the test can assert on the result.
    ///
    /// Faults strike the work in hand and then pause. It is an error if a controller still writes
    /// later than [`Sim::settles`](crate::Sim::settles) allows, or if a reconcile hangs.
    pub async fn settle(&self) -> Result {
        Ok(self.world.settle(self.settling).await?)
    }
}

/// # Checks
///
/// A check reads the server's history from when it is added until the run ends. The first write
/// that violates it fails the run. Its name tells failures apart while they are shrunk.
///
/// To read a kind that the cluster never has fails the run. A check that finds no object in any
/// run gets a warning.
impl Cluster {
    /// `holds` is true now and after every write.
    pub fn always(&self, name: &str, mut holds: impl FnMut(&State) -> bool + Send + 'static) {
        self.world.always(name, move |state| without_reason(holds(state)));
    }

    /// `holds` is not true now, nor after any write.
    pub fn never(&self, name: &str, mut holds: impl FnMut(&State) -> bool + Send + 'static) {
        self.always(name, move |state| !holds(state));
    }

    /// As [`always`](Self::always), for a check that says why it fails. The report shows its error.
    ///
    /// ```
    /// # use k8s_openapi::api::core::v1::Pod;
    /// # podsim::Sim::new().run(async |cluster| {
    /// cluster.ensure("there are few pods", |state| match state.list::<Pod>().len() {
    ///     0..=3 => Ok(()),
    ///     count => Err(format!("there are {count}").into()),
    /// });
    /// # Ok(()) });
    /// ```
    pub fn ensure(&self, name: &str, mut check: impl FnMut(&State) -> Result + Send + 'static) {
        self.world.always(name, move |state| check(state).map_err(reason));
    }

    /// `allowed` is true of every write to a `K`. It is also given the state after that write.
    pub fn every_write<K>(
        &self,
        name: &str,
        mut allowed: impl FnMut(&Write<K>, &State) -> bool + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        self.world.every_write(name, move |write, state| without_reason(allowed(write, state)));
    }

    /// As [`every_write`](Self::every_write), for a check that says why it fails.
    pub fn ensure_every_write<K>(
        &self,
        name: &str,
        mut check: impl FnMut(&Write<K>, &State) -> Result + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        self.world.every_write(name, move |write, state| check(write, state).map_err(reason));
    }

    /// No two writes to a `K` get the same `key`. Writes that get `None` do not count.
    pub fn at_most_once<K, Key>(
        &self,
        name: &str,
        key: impl FnMut(&Write<K>) -> Option<Key> + Send + 'static,
    ) where
        K: Resource<DynamicType = ()> + DeserializeOwned,
        Key: Ord + Debug + Send + 'static,
    {
        self.world.at_most_once(name, key);
    }

    /// The run ends with the same objects as it does without faults.
    ///
    /// The comparison leaves out what may differ between correct runs: times, uids, versions,
    /// generated names, placement, addresses, the values of Secrets, Events, Leases, and the status
    /// of built-in kinds apart from `phase`. It also leaves out whatever differs between runs without
    /// faults. It passes over runs in which a pod or a node died, and the summary counts those.
    pub fn ends_as_without_faults(&self) {
        self.world.ends_as_without_faults();
    }

    /// As [`ends_as_without_faults`](Self::ends_as_without_faults), and in its place, but compares
    /// only what `summarize` makes of the last state.
    pub fn ends_as_without_faults_by<T: Serialize>(
        &self,
        summarize: impl FnOnce(&State) -> T + Send + 'static,
    ) {
        self.world.ends_as_without_faults_by(|state| serde_json::to_value(summarize(state)));
    }
}

fn without_reason(holds: bool) -> Result<(), Option<String>> {
    if holds { Ok(()) } else { Err(None) }
}

fn reason(error: crate::Error) -> Option<String> {
    Some(error.to_string())
}
