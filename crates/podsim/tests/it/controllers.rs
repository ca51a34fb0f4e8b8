//! Controllers that crash, loop, hang, panic, give up or lack permissions.

use std::{future::pending, sync::Arc, time::Duration};

use futures::{StreamExt, future::ready};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client, ResourceExt,
    runtime::{WatchStreamExt, watcher},
};
use podsim::{Controller, ControllerOutput, Failure, FailureKind, Fault, Sim, Verb};
use tokio::time::sleep;

use crate::support::*;

/// The failure of a controller that does not serve an order.
fn failure_of<F>(
    sim: Sim,
    controller: impl Fn(Client) -> F + Copy + Send + Sync + 'static,
) -> Failure
where
    F: Future<Output: ControllerOutput> + Send + 'static,
{
    let outcome = sim.try_run(move |cluster| async move {
        cluster.controller("mine", controller);
        cluster.apply(&order("tea")).await?;
        cluster.until("the order is served", |state| secrets(state).len() == 2).await
    });
    outcome.unwrap_err()
}

#[test]
fn after_a_crash_spawned_tasks_write_and_see_nothing_and_no_destructor_runs() {
    struct Farewell(Notes);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.add("dropped");
        }
    }
    Sim::new().run(async |cluster| {
        let notes = Notes::default();
        let shared = notes.clone();
        cluster.controller("spawner", move |client| {
            let (farewell, notes) = (Farewell(shared.clone()), shared.clone());
            let orders = Api::<ConfigMap>::default_namespaced(client.clone());
            let orders = watcher(orders, watcher::Config::default().labels("order"));
            tokio::spawn(orders.applied_objects().for_each(move |_| {
                notes.add("saw");
                ready(())
            }));
            tokio::spawn(async move {
                for count in 0.. {
                    let _ = create_secret(&client, &format!("n{count}")).await;
                    sleep(SECOND).await;
                }
            });
            async move {
                let _farewell = farewell;
                pending::<()>().await;
            }
        });
        cluster.apply(&order("before")).await?;
        cluster.until("two are made", |state| secrets(state).len() == 2).await?;
        cluster.crash("spawner")?;
        cluster.apply(&order("after")).await?;
        cluster.wait(SECOND * 600).await;
        assert_eq!(cluster.read(secrets), ["n0", "n1"]);
        assert_eq!(notes.lines(), ["saw"]);

        cluster.restart("spawner")?;
        cluster.until("it works again", |state| secrets(state).len() == 3).await
    });
}

#[test]
fn a_hot_loop_is_reported_with_its_request() {
    let failure = failure_of(Sim::new().request_budget(5_000), async |client| {
        loop {
            let _ = Api::<Secret>::default_namespaced(client.clone()).get("missing").await;
        }
    });
    assert_eq!(*failure.kind(), FailureKind::Loop);
    assert_mentions(
        failure,
        &["a hot loop: controller mine asked to get secret/missing 201 times"],
    );
}

#[test]
fn to_spin_only_while_a_fault_lasts_is_no_hot_loop() {
    Sim::new().request_budget(2_500).faults(Fault::lag(SECOND * 60).nth(1)).run(async |cluster| {
        cluster.controller("impatient", async |client| {
            let spin = async {
                loop {
                    let _ = Api::<Secret>::default_namespaced(client.clone()).get("a").await;
                }
            };
            let orders = Api::<ConfigMap>::default_namespaced(client.clone());
            let orders = watcher(orders, watcher::Config::default().labels("order"));
            let mut orders = orders.applied_objects().boxed();
            tokio::select! { biased; _ = orders.next() => {}, () = spin => {} }
            create_secret(&client, "a").await
        });
        cluster.wait(SECOND / 100).await;
        cluster.apply(&order("tea")).await?;
        cluster.until("the order has arrived", |state| secrets(state) == ["a"]).await
    });
}

#[test]
fn a_slow_loop_runs_out_of_requests() {
    let failure = failure_of(Sim::new().request_budget(50), async |client| {
        loop {
            let _ = client.apiserver_version().await;
            sleep(SECOND).await;
        }
    });
    assert_mentions(failure, &["a loop", "over 50 requests", "GET /version"]);
}

#[test]
fn a_run_ends_with_its_budget_of_time() {
    let failure = failure_of(Sim::new().time_budget(SECOND * 90), async |_| pending::<()>().await);
    assert_eq!(*failure.kind(), FailureKind::Deadlock);
    assert_mentions(failure, &["still waits after 1m30s of virtual time"]);
}

#[test]
fn code_that_never_lets_time_pass_is_reported() {
    let impatient = || Sim::new().stall_budget(Duration::from_secs(2));
    let spinning = failure_of(impatient(), async |_| {
        loop {
            tokio::task::yield_now().await;
        }
    });
    let blocked = failure_of(impatient(), async |_| {
        let (_sender, receiver) = std::sync::mpsc::channel::<()>();
        receiver.recv()
    });
    for failure in [spinning, blocked] {
        assert_eq!(*failure.kind(), FailureKind::Blocked);
        assert_mentions(failure, &["loops without waiting, deadlocks on a blocking lock"]);
    }
}

async fn deadlocking(client: Client) {
    reconcile_orders(client, async |_, _| {
        let lock = tokio::sync::Mutex::new(());
        let _twice = (lock.lock().await, lock.lock().await);
        Ok(())
    })
    .await;
}

#[test]
fn a_deadlock_is_named() {
    let began = "ConfigMap.v1./tea.default began at 1ms and has not finished: a deadlock";
    assert_mentions(failure_of(Sim::new(), deadlocking), &[began]);
    assert_mentions(failure_of(Sim::new(), |_| pending::<()>()), &["it may be deadlocked"]);

    let unawaited = Sim::new().try_run(async |cluster| {
        cluster.controller("mine", deadlocking);
        cluster.apply(&order("tea")).await?;
        cluster.settle().await
    });
    assert_eq!(*unawaited.unwrap_err().kind(), FailureKind::Deadlock);
}

#[test]
fn a_panic_is_reported_with_the_log_before_it() {
    let failure = failure_of(Sim::new(), |client| {
        reconcile_orders(client, async |order, _| {
            sleep(SECOND * 90).await;
            tracing::info!(order = order.name_any(), "looking for a cup");
            panic!("no cups")
        })
    });
    assert!(
        matches!(failure.kind(), FailureKind::Panic(place) if place.contains("controllers.rs"))
    );
    let log = "1m30.001s  INFO   mine: looking for a cup order=\"tea\"";
    assert_mentions(failure, &["controller mine panicked at", "no cups", log]);
}

#[test]
fn an_error_fails_the_run_unless_a_fault_explains_it() {
    let failure = failure_of(Sim::new(), async |client| create_secret(&client, "Not Valid").await);
    assert_eq!(*failure.kind(), FailureKind::Controller("mine".into()));

    Sim::new().faults(Fault::error(500).verb(Verb::Create).nth(1)).run(async |cluster| {
        cluster.controller("mine", async |client| create_secret(&client, "a").await);
        cluster.until("it is made", |state| secrets(state) == ["a"]).await?;
        assert_eq!(cluster.elapsed().as_secs(), 10);
        Ok(())
    });
}

#[test]
fn a_service_account_may_do_only_what_its_role_grants() {
    let with_verbs = |verbs: &str| {
        let rbac = Arc::new(format!(
            "
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{name: shop}}
rules:
  - {{apiGroups: [''], resources: [configmaps], verbs: [list, watch]}}
  - {{apiGroups: [''], resources: [secrets], verbs: [{verbs}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: shop}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: shop}}
subjects: [{{kind: ServiceAccount, name: clerk, namespace: default}}]"
        ));
        Sim::new().try_run(move |cluster| {
            let rbac = Arc::clone(&rbac);
            async move {
                cluster.apply_yaml(&rbac).await?;
                cluster.start(Controller::new("shop", careful).service_account("default", "clerk"));
                cluster.apply(&order("tea")).await?;
                cluster.until_within("it is served", SECOND * 5, |s| secrets(s).len() == 2).await
            }
        })
    };
    with_verbs("get, create").unwrap();
    let refused =
        "controller shop asked to create secret/tea-key, and got 403: secrets is forbidden";
    assert_mentions(with_verbs("get").unwrap_err(), &[refused]);
}

#[test]
fn a_failure_shows_what_the_server_refused() {
    let failure = failure_of(Sim::new(), async |client| {
        let _ = create_secret(&client, "Not Valid").await;
    });
    assert_mentions(failure, &["and got 422: Secret \"Not Valid\" is invalid", "returned at 1ms"]);
}

#[test]
fn a_controller_can_build_its_own_client() {
    Sim::new().faults(Fault::error(503).nth(1)).run(async |cluster| {
        cluster.start(Controller::over_connection("bare", async |connection| {
            // Nothing in this one retries.
            let client = Client::new(connection, "default");
            assert!(create_secret(&client, "a").await.is_err());
            create_secret(&client, "b").await
        }));
        cluster.until("the second is made", |state| secrets(state) == ["b"]).await
    });
}
