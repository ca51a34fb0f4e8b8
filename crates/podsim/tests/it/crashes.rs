//! A crash ends all that the instance has started.

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, future::pending};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    runtime::{Controller, controller::Action},
};
use podsim::{CrashPoint, Fault, Sim};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    task::{spawn_blocking, yield_now},
    time::{Instant, sleep, timeout},
};

use crate::support::*;

fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

#[test]
fn a_reconcile_dies_with_its_controller() {
    Sim::new().run(async |cluster| {
        let cloud = Notes::default();
        let shared = Arc::new(cloud.clone());
        cluster.controller("provisioner", move |client| {
            let reconcile = async |_, cloud: Arc<Notes>| {
                sleep(5 * SECOND).await;
                cloud.add("called");
                Ok::<_, kube::Error>(Action::await_change())
            };
            let orders = kube::runtime::watcher::Config::default().labels("order");
            Controller::new(Api::<ConfigMap>::default_namespaced(client), orders)
                .run(reconcile, |_, _, _| Action::await_change(), Arc::clone(&shared))
                .for_each(async |_| {})
        });
        cluster.apply(&order("tea")).await?;
        cluster.wait(SECOND).await;
        cluster.crash("provisioner")?;
        cluster.wait(60 * SECOND).await;
        assert_eq!(cloud.lines(), [""; 0]);
        cluster.restart("provisioner")?;
        cluster.wait(60 * SECOND).await;
        assert_eq!(cloud.lines(), ["called"]);
        Ok(())
    });
}

#[test]
fn a_dead_instance_does_not_panic_on_its_timeout() {
    Sim::new().faults(Fault::crash(CrashPoint::Before, SECOND).nth(1)).run(async |cluster| {
        cluster.controller("impatient", async |client| {
            let work = async move { timeout(10 * SECOND, create_secret(&client, "done")).await };
            tokio::spawn(async { work.await.expect("the server answers") }).await.unwrap()
        });
        cluster.wait(60 * SECOND).await;
        assert_eq!(cluster.read(secrets), ["done"]);
        Ok(())
    });
}

#[test]
fn a_crash_frees_the_ports_of_its_instance_and_the_next_one_answers_there() {
    let address = free_address();
    Sim::new().allow_network().run(move |cluster| async move {
        cluster.controller("server", move |client| async move {
            let listener = tokio::net::TcpListener::bind(address).await?;
            _ = create_secret(&client, "listening").await;
            while let Ok((mut socket, _)) = listener.accept().await {
                socket.write_all(b"ok").await?;
            }
            std::io::Result::Ok(())
        });
        cluster.wait(SECOND).await;
        assert!(TcpListener::bind(address).is_err());
        cluster.crash("server")?;
        drop(TcpListener::bind(address)?);
        cluster.restart("server")?;
        cluster.wait(SECOND).await;
        let mut answer = String::new();
        tokio::net::TcpStream::connect(address).await?.read_to_string(&mut answer).await?;
        assert_eq!((answer.as_str(), cluster.elapsed()), ("ok", 2 * SECOND));
        Ok(())
    });
}

#[test]
fn two_instances_can_listen_on_one_port_as_two_pods_can() {
    let address = free_address();
    Sim::new().faults(Fault::second_instance(10 * SECOND).nth(1)).run(move |cluster| async move {
        let notes = Notes::default();
        let shared = notes.clone();
        cluster.controller("server", move |client| {
            let notes = shared.clone();
            async move {
                let _listener = tokio::net::TcpListener::bind(address).await.unwrap();
                notes.add("listening");
                _ = create_secret(&client, "up").await;
                pending::<()>().await;
            }
        });
        cluster.wait(SECOND).await;
        assert_eq!(notes.lines(), ["listening"; 2]);
        Ok(())
    });
}

#[test]
fn a_controller_keeps_the_time_of_the_test_also_while_it_blocks_or_spins() {
    Sim::new().run(async |cluster| {
        let (start, (sender, mut times)) = (Instant::now(), tokio::sync::mpsc::unbounded_channel());
        cluster.controller("punctual", move |client| {
            let sender = sender.clone();
            async move {
                spawn_blocking(|| std::thread::sleep(Duration::from_millis(20))).await.unwrap();
                sender.send(start.elapsed()).unwrap();
                for _ in 0..2_000 {
                    yield_now().await;
                }
                sleep(Duration::from_hours(29 * 24)).await;
                sender.send(start.elapsed()).unwrap();
                create_secret(&client, "done").await
            }
        });
        for expected in [Duration::ZERO, Duration::from_hours(29 * 24)] {
            assert_eq!((times.recv().await, cluster.elapsed()), (Some(expected), expected));
        }
        cluster.until("it is done", |state| secrets(state) == ["done"]).await
    });
}

#[test]
fn thousands_of_crashes_use_up_no_file_descriptors() {
    Sim::new().run(async |cluster| {
        cluster.controller("frail", async |client| _ = create_secret(&client, "up").await);
        for _ in 0..3_000 {
            cluster.wait(SECOND).await;
            cluster.restart("frail")?;
        }
        // Other tests of this process have files open too.
        assert!(std::fs::read_dir("/proc/self/fd")?.count() < 3_000);
        Ok(())
    });
}
