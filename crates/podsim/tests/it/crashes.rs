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

#[test]
fn a_dead_task_releases_the_lock_of_a_fake_and_its_destructors_cannot_fail_the_run() {
    struct Unfinished;
    impl Drop for Unfinished {
        fn drop(&mut self) {
            panic!("the work was cut short");
        }
    }
    Sim::new().run(async |cluster| {
        let cloud = Arc::new(tokio::sync::Mutex::new(0));
        let shared = Arc::clone(&cloud);
        cluster.controller("provisioner", move |client| {
            let cloud = Arc::clone(&shared);
            tokio::spawn(async move {
                let (mut calls, unfinished) = (cloud.lock().await, Unfinished);
                sleep(5 * SECOND).await;
                *calls += 1;
                std::mem::forget(unfinished);
                create_secret(&client, "done").await
            });
            pending::<()>()
        });
        cluster.wait(SECOND).await;
        cluster.restart("provisioner")?;
        cluster.until("the successor is done", |state| secrets(state) == ["done"]).await?;
        assert_eq!((*cloud.lock().await, cluster.elapsed().as_secs()), (1, 6));
        Ok(())
    });
}

#[test]
fn a_controller_hears_of_a_socket_and_of_the_tests_blocking_task_before_time_passes() {
    Sim::new().run(async |cluster| {
        let (mut near, far) = std::os::unix::net::UnixStream::pair()?;
        far.set_nonblocking(true)?;
        cluster.controller("echo", move |client| {
            let far = far.try_clone().and_then(tokio::net::UnixStream::from_std);
            async move {
                _ = create_secret(&client, "up").await;
                let (mut reader, mut writer) = far?.into_split();
                tokio::io::copy(&mut reader, &mut writer).await
            }
        });
        cluster.wait(SECOND).await;
        let echoed = spawn_blocking(move || {
            let mut answer = [0; 4];
            std::io::Write::write_all(&mut near, b"ping")?;
            std::io::Read::read_exact(&mut near, &mut answer).map(|()| answer)
        });
        assert_eq!((&echoed.await??, cluster.elapsed()), (b"ping", SECOND));
        Ok(())
    });
}
