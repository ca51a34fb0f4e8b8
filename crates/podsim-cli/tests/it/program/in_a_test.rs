//! A Rust test starts a command as its controller.

use std::{env, process::Command, time::Duration};

use k8s_openapi::api::core::v1::Secret;
use kube::{
    Api, Client, Config,
    api::ObjectMeta,
    config::{KubeConfigOptions, Kubeconfig},
};
use podsim::{Controller, FailureKind, Sim};

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
#[ignore = "the next test starts it as the program under test"]
async fn makes_a_secret_after_an_hour() {
    // Only that test sets the variable, so no other kubeconfig is ever read.
    let is_careful = env::var("IS_CAREFUL").expect("podsim has started this") == "true";
    let file = Kubeconfig::read_from(env::var_os("KUBECONFIG").unwrap()).unwrap();
    let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
    let secrets = Api::<Secret>::default_namespaced(Client::try_from(config.unwrap()).unwrap());
    let found = secrets.list(&Default::default()).await.unwrap().items;
    tokio::time::sleep(Duration::from_hours(1)).await;
    if found.is_empty() || !is_careful {
        println!("making a secret");
        let metadata = ObjectMeta { generate_name: Some("made-".into()), ..ObjectMeta::default() };
        secrets
            .create(&Default::default(), &Secret { metadata, ..Secret::default() })
            .await
            .unwrap();
    }
}

#[test]
fn rust_checks_catch_a_program_that_crashes_after_its_write() {
    let search = |is_careful: bool| {
        let sim = Sim::new().crash_at_every_write();
        sim.try_run(move |cluster| async move {
            let mut command = Command::new(env::current_exe()?);
            command.args(["--ignored", "--nocapture", "makes_a_secret_after_an_hour"]);
            cluster.start(Controller::command(
                "maker",
                command.env("IS_CAREFUL", is_careful.to_string()),
            ));
            cluster
                .always("there is one secret at most", |state| state.list::<Secret>().len() <= 1);
            tokio::time::sleep(Duration::from_hours(3)).await;
            cluster.until("it exists", |state| state.list::<Secret>().len() == 1).await
        })
    };
    assert_eq!(search(true).unwrap().crash_points(), 2);
    let failure = search(false).unwrap_err();
    assert_eq!(*failure.kind(), FailureKind::Check("there is one secret at most".into()));
    assert!(failure.repeats() && failure.at().as_secs() == 7200, "{failure}");
    assert_eq!(failure.to_string().matches("making a secret").count(), 2, "{failure}");
}

#[test]
fn a_program_that_spins_is_not_blamed_for_what_it_leaves_undone() {
    let sim = Sim::new().stall_budget(Duration::from_secs(1));
    let failure = sim.try_run(|cluster| async move {
        cluster.start(Controller::command(
            "busy",
            Command::new("sh").args(["-c", "while :; do :; done"]),
        ));
        cluster
            .until("there is a pod", |state| {
                !state.list::<k8s_openapi::api::core::v1::Pod>().is_empty()
            })
            .await
    });
    let failure = failure.unwrap_err();
    assert_eq!((failure.kind(), failure.saved()), (&FailureKind::CannotRun, None), "{failure}");
    assert!(failure.message().contains("without waiting for anything"), "{failure}");
}
