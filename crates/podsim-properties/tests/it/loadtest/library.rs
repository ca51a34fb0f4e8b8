//! The library as its users call it: submissions, the mock, and a cluster that is not set up.

use std::time::Duration;

use http::{Method, Request, Response};
use k8s_openapi::api::batch::v1::Job;
use kube::{Api, Client, ResourceExt, client::Body};
use podsim::{Cluster, Controller, Fault, Sim, State, Verb};
use podsim_loadtest::{
    CRD, Call, LoadTest, LoadTestController, MockBackend, Progress, RBAC, Registry, Settings, Spec,
    Submission, SubmitError,
};
use serde_json::{Value, json};

fn start_controller(cluster: &Cluster, registry: Registry) {
    let outer = cluster.clone();
    let controller = Controller::new("loadtest", move |client| {
        let cluster = outer.clone();
        let now = move || podsim_sim::EPOCH + cluster.elapsed();
        LoadTestController::new(client, registry.clone()).clock(now).run()
    });
    cluster.start(controller.service_account("loadtest-system", "loadtest"));
}

pub async fn start(cluster: &Cluster, registry: Registry) -> podsim::Result {
    cluster.apply_yaml(CRD).await?;
    cluster.apply_yaml(RBAC).await?;
    start_controller(cluster, registry);
    Ok(())
}

pub fn phase(state: &State, name: &str) -> String {
    let phase = state.get::<LoadTest>(name).and_then(|test| test.status.phase);
    phase.map(|phase| phase.to_string()).unwrap_or_default()
}

fn usual() -> Registry {
    Registry::new(Settings::default())
}

async fn submit(cluster: &Cluster, spec: Spec) -> Result<LoadTest, SubmitError> {
    Submission::new(spec).limit(2).submit(cluster.client(), &usual()).await
}

fn names(cluster: &Cluster) -> Vec<String> {
    cluster.read(|state| state.list::<LoadTest>().iter().map(|test| test.name_any()).collect())
}

#[test]
fn a_submission_is_transformed_named_and_labelled() {
    Sim::new().run(async |cluster| {
        start(&cluster, usual()).await?;
        let mut spec = Spec::new("Ghz", 1, "abc");
        spec.tags.insert("team".into(), "shop".into());
        spec.duration = Duration::from_secs(1);
        let test = submit(&cluster, spec).await?;

        let name = test.name_any();
        assert!(matches!(name.split('-').collect::<Vec<_>>()[..], ["loadtest", _, _]), "{name}");
        let hash = "a9993e364706816aba3e25717850c26c9cd0d89d";
        assert_eq!(json!(test.labels()), json!({"test-file-hash": hash, "test-tag-team": "shop"}));
        assert_eq!(test.spec.master_config.to_string(), "hellofresh/kangal-ghz:latest");
        assert_eq!(test.status.warnings, ["spec.duration: Ghz does not use it"]);
        cluster.until("it is finished", move |state| phase(state, &name) == "finished").await
    });
}

#[test]
fn a_refused_submission_deletes_nothing() {
    Sim::new().run(async |cluster| {
        cluster.apply_yaml(CRD).await?;
        let spec = |file: &str, overwrite| {
            let mut spec = Spec::new("K6", 1, file);
            spec.overwrite = overwrite;
            spec
        };
        let first = submit(&cluster, spec("first", false)).await?.name_any();
        let again = submit(&cluster, spec("first", false)).await;
        assert!(matches!(&again, Err(SubmitError::Duplicate(names)) if *names == [first.clone()]));

        // Tests without a phase count, but not the one that is overwritten.
        submit(&cluster, spec("second", false)).await?;
        assert!(matches!(
            submit(&cluster, spec("third", false)).await,
            Err(SubmitError::TooMany(2))
        ));
        let replacement = submit(&cluster, spec("first", true)).await?.name_any();
        let before = names(&cluster);
        assert!(before.len() == 2 && before.contains(&replacement) && !before.contains(&first));

        let mut wrong_tag = spec("first", true);
        wrong_tag.tags.insert("team".into(), "a b".into());
        let error = submit(&cluster, wrong_tag).await.unwrap_err();
        assert!(error.to_string().starts_with("spec.tags.team: "), "{error}");
        let mut refused_by_the_server = spec("first", true);
        (refused_by_the_server.type_, refused_by_the_server.distributed_pods) = ("Fake".into(), 0);
        let error = submit(&cluster, refused_by_the_server).await.unwrap_err();
        assert!(matches!(error, SubmitError::Request { .. }), "{error}");
        let over_the_limit = Submission::new(spec("first", true)).limit(1);
        let error = over_the_limit.submit(cluster.client(), &usual()).await.unwrap_err();
        assert!(matches!(error, SubmitError::TooMany(1)), "{error}");
        assert_eq!(names(&cluster), before);

        cluster.apply_yaml(RBAC).await?;
        start_controller(&cluster, usual());
        cluster.wait(Duration::from_mins(1)).await;
        Ok(submit(&cluster, spec("third", false)).await.map(drop)?)
    });
}

#[test]
fn a_submission_whose_answer_times_out_makes_one_test() {
    Sim::new().faults(Fault::timed_out_answer().verb(Verb::Create).nth(1)).run(async |cluster| {
        cluster.apply_yaml(CRD).await?;
        cluster.controller("proxy", async |client| {
            Submission::new(Spec::new("K6", 1, "script")).submit(client, &usual()).await.unwrap();
        });
        cluster.wait(Duration::from_mins(1)).await;
        assert_eq!(names(&cluster).len(), 1);
        Ok(())
    });
}

#[test]
fn a_mock_decides_how_a_test_goes() {
    Sim::new().run(async |cluster| {
        let mock = MockBackend::new("Mock");
        mock.want(usual().objects(&LoadTest::new("any", Spec::new("Fake", 1, "")))?);
        start(&cluster, Registry::empty(Settings::default()).with(mock.clone())?).await?;
        cluster.apply(&LoadTest::new("mine", Spec::new("Mock", 1, ""))).await?;
        cluster.wait(Duration::from_mins(1)).await;
        assert_eq!(cluster.read(|state| phase(state, "mine")), "running");
        Api::<Job>::namespaced(cluster.client(), "mine").get("loadtest-master").await?;

        mock.report(Progress::Finished);
        cluster.until("it is finished", |state| phase(state, "mine") == "finished").await?;
        let calls = mock.calls();
        assert!(calls.contains(&Call::Objects("mine".into())));
        assert_eq!(calls.last(), Some(&Call::SyncStatus("mine".into())));
        Ok(())
    });
}

#[test]
fn no_load_starts_where_the_launch_cannot_be_stored() {
    Sim::new().run(async |cluster| {
        cluster.apply_yaml(&CRD.replace("launch:", "somethingElse:")).await?;
        cluster.apply_yaml(RBAC).await?;
        start_controller(&cluster, usual());
        cluster.apply(&LoadTest::new("mine", Spec::new("Fake", 1, ""))).await?;
        cluster.wait(Duration::from_mins(5)).await;
        let job = Api::<Job>::namespaced(cluster.client(), "mine").get("loadtest-master").await?;
        assert_eq!(job.spec.unwrap().suspend, Some(true));
        Ok(())
    });
}

/// Refuses every Secret as a careless webhook would, by quoting it.
fn quoting_secrets(client: Client) -> Client {
    let service = tower::service_fn(move |request: Request<Body>| {
        let client = client.clone();
        async move {
            if !(request.method() == Method::POST && request.uri().path().ends_with("/secrets")) {
                return client.send(request).await;
            }
            let sent: Value =
                serde_json::from_slice(&request.into_body().collect_bytes().await?).unwrap();
            let message = format!("denied: {}, stored as b3BlbiBzZXNhbWU=", sent["stringData"]);
            let status = json!({"status": "Failure", "code": 422, "message": message}).to_string();
            Ok(Response::builder().status(422).body(status.into_bytes().into()).unwrap())
        }
    });
    Client::new(service, "default")
}

#[test]
fn a_refusal_that_quotes_the_secret_is_stored_without_its_values() {
    Sim::new().run(async |cluster| {
        cluster.apply_yaml(CRD).await?;
        cluster.controller("loadtest", |client| {
            LoadTestController::new(quoting_secrets(client), usual()).run()
        });
        let mut spec = Spec::new("K6", 1, "script");
        spec.env_vars
            .extend([("KEY".into(), "a \"b\"\nc".into()), ("PIN".into(), "open sesame".into())]);
        cluster.apply(&LoadTest::new("mine", spec)).await?;
        cluster.until("it is errored", |state| phase(state, "mine") == "errored").await?;
        let message = Api::<LoadTest>::all(cluster.client()).get("mine").await?.status.message;
        let quoted = r#"denied: {"KEY":"[redacted]","PIN":"[redacted]"}, stored as [redacted]"#;
        assert_eq!(message, format!("could not create Secret mine-envvar: {quoted}"));
        Ok(())
    });
}
