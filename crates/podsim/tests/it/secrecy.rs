//! The values of Secrets stay out of failures and timelines.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use podsim::{Fault, Sim};

use crate::support::*;

const LOGIN: &str = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}";

#[track_caller]
fn assert_hidden(text: impl ToString) {
    let text = text.to_string();
    assert!(text.contains("(hidden"), "{text}");
    for spelling in ["correct-horse", "Y29ycmVjdC1ob3JzZQ", "99, 111, 114"] {
        assert!(!text.contains(spelling), "{text}");
    }
}

#[test]
fn a_failure_hides_what_the_controller_logs_and_panics_with() {
    let failure = Sim::new().faults(Fault::latency(SECOND)).try_run(async |cluster| {
        cluster.apply_yaml(LOGIN).await?;
        cluster.controller("chatty", async |client| -> podsim::Result {
            let login = Api::<Secret>::default_namespaced(client).get("login").await?;
            tracing::info!(data = ?login.data, "read {}", serde_json::to_string(&login.data)?);
            panic!("cannot log in with {}", str::from_utf8(&login.data.unwrap()["password"].0)?)
        });
        Ok(())
    });
    let failure = failure.unwrap_err();
    assert_hidden(failure.message());
    assert_hidden(&failure.logs()[0].text);
    assert_hidden(failure);
}

#[test]
fn a_timeline_hides_a_copy_in_another_object() {
    Sim::new().run(async |cluster| {
        let recording = cluster.record();
        cluster.apply_yaml(LOGIN).await?;
        cluster.apply(&order("copy")).await?;
        cluster.wait(SECOND).await;
        cluster
            .steps("- annotate: {object: configmap/copy, set: {url: 'db://app:correct-horse@db'}}")
            .await?;
        assert_hidden(recording.timeline());
        Ok(())
    });
}

#[test]
fn a_story_hides_a_value_before_it_shortens_a_line() {
    let failure = Sim::new().faults(Fault::latency(SECOND)).seeds(2).try_run(async |cluster| {
        cluster.apply_yaml(LOGIN).await?;
        cluster.controller("chatty", async |client| {
            let url = "correct-horse/".repeat(30);
            tracing::info_span!("connect", url).in_scope(|| log::info!("trying {url}"));
            println!("trying {url}");
            create_secret(&client, &url.replace('/', "_")).await.unwrap_err();
        });
        cluster.wait(SECOND * 5).await;
        cluster.until("it is gone", |state| state.get::<Secret>("login").is_none()).await
    });
    let failure = failure.unwrap_err();
    assert_mentions(
        &failure,
        &["data: {password: (hidden 1)}", "url=\"(hidden)", "could not create"],
    );
    let saved = std::fs::read_to_string(failure.saved().unwrap()).unwrap();
    for text in [failure.to_string(), format!("{:?}", failure.logs()), saved] {
        assert!(!text.contains("corr") && !text.contains("orse"), "{text}");
        assert_hidden(text);
    }
}
