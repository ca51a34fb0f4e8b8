//! What the code under test logs and prints, and where that goes.

use podsim::{Failure, Sim};
use tracing::Instrument;

use crate::support::*;

fn failure_after(say: fn()) -> Failure {
    let failure = Sim::new().try_run(move |cluster| async move {
        cluster.controller("talker", move |_| async move { say() });
        cluster.wait(SECOND).await;
        Err("the end".into())
    });
    failure.unwrap_err()
}

#[test]
fn only_the_crates_beneath_a_client_are_kept_to_their_warnings() {
    let failure = failure_after(|| {
        tracing::info!(target: "kube_backup_operator", "nothing to back up");
        tracing::info!(target: "tokio_cron::jobs", "a job is due");
        log::info!(target: "tower_of_hanoi", "moving a disc");
        tracing::info!(target: "kube_client::client", "plumbing");
        log::info!(target: "rustls::client", "plumbing");
        tracing::warn!(target: "kube_runtime::watcher", "the watch broke");
    });
    let told = ["nothing to back up", "a job is due", "talker: moving a disc", "the watch broke"];
    assert_mentions(&failure, &told);
    assert_eq!(failure.logs().len(), told.len(), "{failure}");
}

#[test]
fn a_line_has_the_fields_of_its_spans() {
    let failure = Sim::new().try_run(async |cluster| {
        cluster.controller("shop", |client| {
            reconcile_orders(client, async |_, _| {
                let outer =
                    tracing::info_span!("order", name = "tea", size = tracing::field::Empty);
                outer.record("size", 2);
                let steps = async {
                    tokio::time::sleep(SECOND).await;
                    tracing::info_span!("step", step = "boil").in_scope(|| log::warn!("no water"));
                    tracing::debug_span!("detail", cups = 3)
                        .in_scope(|| tracing::info!(size = 1, "less"));
                };
                tokio::spawn(steps.instrument(outer));
                tracing::info!("handed over");
                Ok(())
            })
        });
        cluster.apply(&order("tea")).await?;
        cluster.until("it is made", |state| !secrets(state).is_empty()).await
    });
    let failure = failure.unwrap_err();
    assert_mentions(
        &failure,
        &[
            "shop: handed over\n",
            "WARN   shop: no water name=\"tea\" size=2 step=\"boil\"\n",
            "shop: less size=1 name=\"tea\"\n",
        ],
    );
    assert!(!failure.message().contains("has not finished"), "{failure}");
}

#[test]
fn the_level_filters_the_story_and_not_the_logs() {
    if is_child() {
        let failure = failure_after(|| {
            tracing::debug!("a detail");
            tracing::info!("some news");
            tracing::warn!("a worry");
        });
        return println!("{failure}\n{} lines", failure.logs().len());
    }
    for (level, shown) in
        [("", [false, true, true]), ("debug", [true; 3]), ("WARN", [false, false, true])]
    {
        let said = in_another_process(&[("PODSIM_LOG", level)]);
        assert_eq!(
            ["a detail", "some news", "a worry"].map(|it| said.contains(it)),
            shown,
            "{said}"
        );
        assert_mentions(said, &["3 lines"]);
    }
    assert_mentions(in_another_process(&[("PODSIM_LOG", "loud")]), &["PODSIM_LOG cannot be"]);
}

#[test]
fn a_test_may_set_its_own_logger_even_after_a_run() {
    struct Own(Notes);
    impl log::Log for Own {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }
        fn log(&self, record: &log::Record<'_>) {
            self.0.add(record.args().to_string());
        }
        fn flush(&self) {}
    }
    if !is_child() {
        return assert_mentions(in_another_process(&[]), &["1 passed"]);
    }
    Sim::new().run(async |_| Ok(()));
    let notes = Notes::default();
    log::set_logger(Box::leak(Box::new(Own(notes.clone())))).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    failure_after(|| log::warn!("mine"));
    assert!(notes.lines().contains(&"mine".to_owned()));
    assert_eq!(log::max_level(), log::LevelFilter::Warn);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_search_prints_only_the_lines_of_the_run_that_it_reports() {
    use podsim::{FaultKind, Faults};

    if is_child() {
        Sim::new().faults(Faults::only([FaultKind::Error])).run(async |cluster| {
            cluster.controller("shop", async |client| {
                println!("opening");
                eprintln!("{} is on", std::hint::black_box("the kettle"));
                std::thread::spawn(|| println!("in the back room")).join().unwrap();
                careless(client).await;
            });
            cluster.apply(&order("tea")).await?;
            cluster.until("it is made", |state| secrets(state).len() == 2).await
        });
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let environment = [("PODSIM_FAILURES", folder.path().to_str().unwrap())];
    for said in [in_another_process_captured(&environment).1, in_another_process(&environment)] {
        assert_mentions(
            &said,
            &["says   shop: opening", "says   shop: the kettle is on", "says   in the back"],
        );
        let counts = ["opening", "kettle", "back room"].map(|word| said.matches(word).count());
        assert_eq!(counts, [1; 3], "{said}");
    }
}

#[test]
fn a_test_of_one_run_prints_as_it_goes() {
    if is_child() {
        Sim::new().run(async |_| {
            println!("as it goes");
            Ok(())
        });
        return;
    }
    assert_mentions(in_another_process(&[]), &["as it goes"]);
    assert!(!in_another_process_captured(&[]).1.contains("as it goes"));
}
