//! Plays generated sequences of requests on podsim and on a real API server, and compares the answers.
//!
//! The real server must be a throwaway one with no controllers and no ServiceAccount admission:
//!
//! ```text
//! PODSIM_REAL_KUBECONFIG=FILE cargo test -p podsim-apiserver --test it differential -- --ignored
//! ```
//!
//! `PODSIM_SEQUENCES` (500) is the number for each of the four kinds; `PODSIM_SEED` (0) draws others.

mod objects;
mod player;
mod steps;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    env,
    time::Duration,
};

use kube::{Client, config::Kubeconfig};
use podsim_apiserver::{ApiServer, Config};
use podsim_kube::Clock;
use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::{self, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use self::{
    objects::Kind,
    player::{play, send},
    steps::{APPLY, JSON, MERGE, Step},
};

/// A real answer can depend on when a second ticks over, so only a difference that repeats counts.
const ATTEMPTS: usize = 3;
const MOST_REPORTS: usize = 10;

fn setting(name: &str, default: u32) -> u32 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

async fn real_client() -> Client {
    let path =
        env::var("PODSIM_REAL_KUBECONFIG").expect("PODSIM_REAL_KUBECONFIG names a kubeconfig");
    let config = kube::Config::from_custom_kubeconfig(
        Kubeconfig::read_from(path).unwrap(),
        &Default::default(),
    )
    .await;
    Client::try_from(config.unwrap()).unwrap()
}

async fn prepare(client: &Client, kind: Kind, namespace: &str) {
    let create = |body| Step::new("POST", "", JSON, body);
    send(client, "/api/v1/namespaces", &create(json!({"metadata": {"name": namespace}}))).await;
    if kind == Kind::Widget {
        let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        send(client, definitions, &create(objects::widget_definition())).await;
    }
    for _ in 0..100 {
        if send(client, &kind.collection(namespace), &Step::new("GET", "", JSON, Value::Null)).await
            ["code"]
            == 200
        {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("{kind:?} is not served");
}

async fn clear(client: &Client, collection: &str) {
    for path in ["/a", "/b"] {
        send(
            client,
            collection,
            &Step::new("PATCH", path, MERGE, json!({"metadata": {"finalizers": null}})),
        )
        .await;
        send(
            client,
            collection,
            &Step::new("DELETE", path, JSON, json!({"gracePeriodSeconds": 0})),
        )
        .await;
    }
}

struct Comparison {
    real: Client,
    kind: Kind,
    namespace: String,
}

/// The first step that gets different answers.
struct Difference {
    at: usize,
    ours: Value,
    theirs: Value,
}

impl Difference {
    /// A real server stores what an apply leaves null or empty in a custom resource's metadata, hides
    /// it from every answer, and drops it with the next write. Both writes get a new version even
    /// if they change nothing. podsim has no such hidden state.
    fn is_only_a_new_version(&self) -> bool {
        let mut theirs = self.theirs.clone();
        let Some(version) = theirs.pointer_mut("/body/metadata/resourceVersion") else {
            return false;
        };
        let ours = &self.ours["body"]["metadata"]["resourceVersion"];
        let is_newer = version.as_u64() > ours.as_u64();
        version.clone_from(ours);
        is_newer && theirs == self.ours
    }

    /// Alike for differences that probably have one cause.
    fn symptom(&self) -> String {
        let changes = json_patch::diff(&self.ours, &self.theirs);
        let message: String = self.theirs["body"]["message"].to_string().chars().take(40).collect();
        let path = changes
            .first()
            .map(|change| change.path().as_str().chars().take(28).collect::<String>());
        format!("{} {} {message} {path:?}", self.ours["code"], self.theirs["code"])
    }

    fn report(&self, steps: &[Step]) -> String {
        let steps: String = steps[..=self.at].iter().map(|step| format!("  {step:?}\n")).collect();
        let (ours, theirs) = (&self.ours, &self.theirs);
        let brief = |answer: &Value| format!("{} {}", answer["code"], answer["body"]["message"]);
        if ours["code"] != theirs["code"] || ours["body"]["message"] != theirs["body"]["message"] {
            return format!("{steps}podsim: {}\nreal:   {}\n", brief(ours), brief(theirs));
        }
        let (add, undo) = (json_patch::diff(ours, theirs), json_patch::diff(theirs, ours));
        format!("{steps}from podsim's answer to the real one: {add}\nand back: {undo}\n")
    }
}

impl Comparison {
    async fn run(&self, steps: &[Step]) -> Option<Difference> {
        let collection = self.kind.collection(&self.namespace);
        // So slow that no second ticks over.
        let clock = Clock::starting_at("2030-01-01T00:00:00Z".parse().unwrap()).sped_up(0.001);
        let server = ApiServer::new(Config::bare(clock));
        let simulated = Client::new(server, "default");
        prepare(&simulated, self.kind, &self.namespace).await;
        let ours = play(&simulated, &collection, steps).await;
        let mut difference = None;
        for _ in 0..ATTEMPTS {
            clear(&self.real, &collection).await;
            let theirs = play(&self.real, &collection, steps).await;
            let at = ours.iter().zip(&theirs).position(|(ours, theirs)| ours != theirs)?;
            difference =
                Some(Difference { at, ours: ours[at].clone(), theirs: theirs[at].clone() });
        }
        difference
    }

    /// Reports the difference with every step dropped that it does not need.
    async fn shrink(&self, mut steps: Vec<Step>, mut difference: Difference) -> String {
        steps.truncate(difference.at + 1);
        for index in (0..difference.at).rev() {
            let mut fewer = steps.clone();
            fewer.remove(index);
            if let Some(same) =
                self.run(&fewer).await.filter(|it| it.symptom() == difference.symptom())
            {
                (steps, difference) = (fewer, same);
            }
        }
        difference.report(&steps)
    }
}

async fn agrees_with_the_real_server(kind: Kind) {
    let namespace = format!("differential-{kind:?}").to_lowercase();
    let comparison = Comparison { real: real_client().await, kind, namespace };
    prepare(&comparison.real, kind, &comparison.namespace).await;
    let rng_seed = RngSeed::Fixed(setting("PODSIM_SEED", 0).into());
    let mut runner = TestRunner::new(test_runner::Config { rng_seed, ..Default::default() });
    let sequences = steps::sequences(kind);
    let mut reports = BTreeMap::new();
    let mut cut_short = 0;
    for _ in 0..setting("PODSIM_SEQUENCES", 500) {
        let steps = sequences.new_tree(&mut runner).unwrap().current();
        let Some(difference) = comparison.run(&steps).await else { continue };
        let follows_apply = steps[..=difference.at].iter().any(|step| step.content_type == APPLY);
        if kind == Kind::Widget && follows_apply && difference.is_only_a_new_version() {
            cut_short += 1;
        } else if let Entry::Vacant(report) = reports.entry(difference.symptom()) {
            report.insert(comparison.shrink(steps, difference).await);
        }
        if reports.len() == MOST_REPORTS {
            break;
        }
    }
    clear(&comparison.real, &kind.collection(&comparison.namespace)).await;
    println!(
        "{kind:?}: {cut_short} sequences were compared only up to a write that shows no change"
    );
    assert!(
        reports.is_empty(),
        "the answers differ:\n{}",
        Vec::from_iter(reports.into_values()).join("\n")
    );
}

#[tokio::test]
#[ignore = "needs a real API server, named by PODSIM_REAL_KUBECONFIG"]
async fn config_maps() {
    agrees_with_the_real_server(Kind::ConfigMap).await;
}

#[tokio::test]
#[ignore = "needs a real API server, named by PODSIM_REAL_KUBECONFIG"]
async fn pods() {
    agrees_with_the_real_server(Kind::Pod).await;
}

#[tokio::test]
#[ignore = "needs a real API server, named by PODSIM_REAL_KUBECONFIG"]
async fn deployments() {
    agrees_with_the_real_server(Kind::Deployment).await;
}

#[tokio::test]
#[ignore = "needs a real API server, named by PODSIM_REAL_KUBECONFIG"]
async fn custom_resources() {
    agrees_with_the_real_server(Kind::Widget).await;
}
