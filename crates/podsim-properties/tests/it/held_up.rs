//! Generated stories still recover when admission refuses or delays one write of a built-in component.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::BoxFuture;
use podsim::strategies;
use podsim_apiserver::{
    Admission, AdmissionRequest, ApiError, ApiServer, Resource, ResourceId, Subresource,
};
use podsim_scenario::{Journal, Registry, Runner, Simulated};
use podsim_sim::{EPOCH, Setup};
use proptest::{collection::vec, prelude::*, sample::Index};

use crate::support::{Verdict, ensure, from_environment, seeded};

const BUILT_IN: [&str; 3] = ["kube-controller-manager", "kube-scheduler", "kubelet"];

#[derive(Clone, Copy, Debug)]
enum Trouble {
    Refused,
    Delayed(Duration),
}

/// The `nth` write of one sort, such as `kubelet Update pods/status`, and what happens to it.
#[derive(Clone, Debug)]
struct Hit {
    sort: String,
    nth: usize,
    trouble: Trouble,
}

/// Counts the built-in writes of each sort, and makes trouble for at most one.
#[derive(Default)]
struct Plugin {
    hit: Option<Hit>,
    counts: Mutex<BTreeMap<String, usize>>,
}

impl Plugin {
    fn trouble_for(&self, request: &AdmissionRequest) -> Option<Trouble> {
        let AdmissionRequest { caller, operation, target, .. } = request;
        if !BUILT_IN.contains(&&*caller.name) {
            return None;
        }
        let subresource = target.subresource.map_or("", Subresource::name);
        let sort = format!("{} {operation:?} {}/{subresource}", caller.name, target.resource.id);
        let mut counts = self.counts.lock().unwrap();
        let count = counts.entry(sort.clone()).or_default();
        *count += 1;
        self.hit.as_ref().filter(|hit| hit.sort == sort && hit.nth == *count).map(|hit| hit.trouble)
    }
}

type Admitted<'a> = BoxFuture<'a, Result<(), ApiError>>;

impl Admission for Plugin {
    fn matches(&self, resource: &Resource, _: Option<Subresource>) -> bool {
        resource.stored_as != ResourceId::EVENTS
    }

    fn mutate<'a>(&'a self, _: &'a mut AdmissionRequest) -> Admitted<'a> {
        Box::pin(async { Ok(()) })
    }

    fn validate<'a>(&'a self, request: &'a mut AdmissionRequest) -> Admitted<'a> {
        Box::pin(async {
            match self.trouble_for(request) {
                Some(Trouble::Refused) => return Err(ApiError::internal("failed calling webhook")),
                Some(Trouble::Delayed(delay)) => tokio::time::sleep(delay).await,
                None => {}
            }
            Ok(())
        })
    }
}

/// Plays a story, which checks the invariants and that each workload recovers.
fn play(story: &str, plugin: &Arc<Plugin>) -> Result<ApiServer, String> {
    let (registry, plugin) = (Registry::default(), plugin.clone());
    let scenario =
        podsim_scenario::parse("generated.yaml".as_ref(), story, &registry).unwrap().scenario;
    let mut setup = Setup { seed: scenario.seed, ..Setup::default() };
    scenario.describe_cluster(&mut setup);
    setup.budget.time += scenario.budget.time;
    let report = Simulated::run(setup, |world| async move {
        world.server().admit_with(plugin);
        let journal =
            Arc::new(Journal::new(EPOCH, &scenario.cluster.namespace, None, false).into());
        let played = Runner::new(&scenario, &registry, &world, journal).await.play().await;
        Ok(played.map(|()| world.server().clone()).map_err(|failure| failure.to_string()))
    });
    report.outcome.map_err(|failure| failure.to_string())?
}

fn recovers_from(story: &str, hit: &Hit) -> Verdict {
    let plugin = Arc::new(Plugin { hit: Some(hit.clone()), ..Plugin::default() });
    let server = play(story, &plugin)?;
    ensure!(plugin.counts.lock().unwrap()[&hit.sort] >= hit.nth, "the write was never made");
    for object in server.kinds().iter().flat_map(|kind| server.list(&kind.stored_as, None)) {
        let (kind, name) = (object.kind(), &object.meta.name);
        ensure!(!object.meta.is_terminating(), "{kind} {name} is still being deleted");
    }
    Ok(())
}

fn trouble() -> impl Strategy<Value = Trouble> {
    let delayed = (1..=120u64).prop_map(|seconds| Trouble::Delayed(Duration::from_secs(seconds)));
    prop_oneof![Just(Trouble::Refused), delayed]
}

proptest! {
    #![proptest_config(seeded(from_environment("PODSIM_CASES", 30), 30))]

    /// The sort is drawn first, or nearly every hit would fall on a kubelet's status report.
    #[test]
    fn a_story_recovers_from_any_one_refused_or_delayed_write(
        story in strategies::scenario(),
        picks in vec((any::<Index>(), any::<Index>(), trouble()), 5),
    ) {
        let undisturbed = Arc::new(Plugin::default());
        play(story.as_str(), &undisturbed).map_err(TestCaseError::fail)?;
        let sorts = Vec::from_iter(undisturbed.counts.lock().unwrap().clone());
        for (sort, nth, trouble) in picks {
            let (sort, count) = sort.get(&sorts).clone();
            let hit = Hit { sort, nth: 1 + nth.index(count), trouble };
            recovers_from(story.as_str(), &hit)
                .map_err(|why| TestCaseError::fail(format!("{hit:?}: {why}")))?;
        }
    }
}
