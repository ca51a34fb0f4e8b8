//! Virtual time waits for a mock on loopback.

use std::{
    io::{self, BufRead, Write},
    net::SocketAddr,
    thread,
    time::Duration,
};

use futures::future::pending;
use podsim::{Cluster, Sim};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::{Instant, sleep, timeout},
};

use crate::support::*;

const MS: Duration = Duration::from_millis(1);
const TIMEOUT: Duration = Duration::from_secs(30);
const LARGE: usize = 16 << 20;

type Client = BufReader<TcpStream>;

fn head(length: usize) -> String {
    format!("HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n")
}

/// A server on threads of its own, which calls `answer` after each empty line.
fn mock(answer: fn(&mut std::net::TcpStream) -> io::Result<()>) -> SocketAddr {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let serve = move |mut stream: std::net::TcpStream| {
        for line in io::BufReader::new(stream.try_clone()?).lines() {
            if line?.is_empty() {
                answer(&mut stream)?;
            }
        }
        io::Result::Ok(())
    };
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| drop(thread::spawn(move || serve(stream))));
    });
    address
}

fn after_2_ms(stream: &mut std::net::TcpStream) -> io::Result<()> {
    thread::sleep(2 * MS);
    stream.write_all((head(2) + "ok").as_bytes())
}

/// A server on virtual time, which takes one connection at a time and five seconds for a request.
async fn serve_in_the_run(listener: TcpListener, length: usize) -> io::Result<()> {
    loop {
        let mut stream = BufReader::new(listener.accept().await?.0);
        while stream.read_line(&mut String::new()).await? > 2 {}
        sleep(5 * SECOND).await;
        stream.write_all(head(length).as_bytes()).await?;
        stream.write_all(&vec![b'x'; length]).await?;
    }
}

async fn connect(address: impl tokio::net::ToSocketAddrs) -> io::Result<Client> {
    Ok(BufReader::new(timeout(TIMEOUT, TcpStream::connect(address)).await??))
}

/// Says what came of a request, and after how much virtual time.
async fn call(client: &mut Client, request: &str) -> String {
    let start = Instant::now();
    let exchange = async {
        client.write_all(request.as_bytes()).await?;
        let mut head = String::new();
        while client.read_line(&mut head).await? > 2 {}
        let length = head.split_whitespace().last().ok_or(io::ErrorKind::UnexpectedEof)?;
        client.read_exact(&mut vec![0; length.parse().unwrap()]).await
    };
    match timeout(TIMEOUT, exchange).await {
        Ok(length) => format!("{} bytes in {:?}", length.unwrap(), start.elapsed()),
        Err(_) => format!("nothing in {:?}", start.elapsed()),
    }
}

async fn get(client: &mut Client) -> String {
    call(client, "GET /disks HTTP/1.1\r\nhost: cloud\r\n\r\n").await
}

/// Makes a request from the test, and then one from a controller.
async fn get_from_both(cluster: &Cluster, address: SocketAddr) -> io::Result<Vec<String>> {
    let notes = Notes::default();
    notes.add(get(&mut connect(address).await?).await);
    let shared = notes.clone();
    cluster.controller("caller", move |client| {
        let notes = shared.clone();
        async move {
            _ = create_secret(&client, "up").await;
            notes.add(get(&mut connect(address).await.unwrap()).await);
            pending::<()>().await;
        }
    });
    cluster.wait(2 * TIMEOUT).await;
    Ok(notes.lines())
}

fn assert_both_get(sim: Sim, address: SocketAddr, expected: &'static str) {
    sim.run(move |cluster| async move {
        assert_eq!(get_from_both(&cluster, address).await?, [expected; 2]);
        Ok(())
    });
}

#[test]
fn a_quick_answer_takes_no_virtual_time() {
    assert_both_get(Sim::new().seeds(20), mock(after_2_ms), "2 bytes in 0ns");
}

#[test]
fn a_slow_head_and_a_slow_body_take_no_virtual_time() {
    let address = mock(|stream| {
        [&head(2), "o", "k"].into_iter().try_for_each(|part| {
            thread::sleep(200 * MS);
            stream.write_all(part.as_bytes())
        })
    });
    assert_both_get(Sim::new(), address, "2 bytes in 0ns");
}

#[test]
fn a_large_body_takes_no_virtual_time() {
    let address = mock(|stream| stream.write_all((head(LARGE) + &"x".repeat(LARGE)).as_bytes()));
    assert_both_get(Sim::new(), address, "16777216 bytes in 0ns");
}

#[test]
fn a_mock_on_a_thread_that_the_run_starts_is_waited_for() {
    Sim::new().seeds(5).run(async |cluster| {
        assert_eq!(get_from_both(&cluster, mock(after_2_ms)).await?, ["2 bytes in 0ns"; 2]);
        Ok(())
    });
}

#[test]
fn a_mock_in_another_process_is_waited_for() {
    if is_child() {
        let address = std::env::var("MOCK").unwrap().parse().unwrap();
        return assert_both_get(Sim::new().allow_network(), address, "2 bytes in 0ns");
    }
    let said = in_another_process(&[("MOCK", &mock(after_2_ms).to_string())]);
    assert_mentions(said, &["1 passed"]);
}

#[test]
fn a_protocol_that_is_not_http_is_waited_for() {
    let address = mock(|stream| {
        ["length 2\r\n\r\n", "ok"].into_iter().try_for_each(|part| {
            thread::sleep(2 * MS);
            stream.write_all(part.as_bytes())
        })
    });
    Sim::new().run(move |_| async move {
        assert_eq!(call(&mut connect(address).await?, "disks\n\n").await, "2 bytes in 0ns");
        Ok(())
    });
}

#[test]
fn silence_ends_in_the_timeout_of_the_client_even_under_a_small_stall_budget() {
    let sim = Sim::new().stall_budget(SECOND).seeds(20);
    assert_both_get(sim, mock(|_| Ok(())), "nothing in 30s");
}

#[test]
fn an_answer_without_end_ends_in_the_timeout_of_the_client() {
    let address = mock(|stream| {
        stream.write_all(head(LARGE).as_bytes())?;
        loop {
            thread::sleep(MS);
            stream.write_all(b"x")?;
        }
    });
    assert_both_get(Sim::new().stall_budget(2 * SECOND), address, "nothing in 30s");
}

#[test]
fn an_idle_connection_and_writes_without_answer_let_a_day_pass() {
    let address = mock(after_2_ms);
    Sim::new().run(move |cluster| async move {
        let (mut kept, mut metrics) = (connect(address).await?, connect(mock(|_| Ok(()))).await?);
        assert_eq!(get(&mut kept).await, "2 bytes in 0ns");
        for _ in 0..24 * 60 {
            metrics.write_all(b"reconciles:1|c\n").await?;
            cluster.wait(60 * SECOND).await;
        }
        assert_eq!(get(&mut kept).await, "2 bytes in 0ns");
        Ok(())
    });
}

#[test]
fn a_mock_in_the_run_answers_on_virtual_time() {
    // Under this budget, a real wait for the sleeping mock would take an hour.
    let sim = || Sim::new().stall_budget(Duration::from_hours(20));
    for length in [2, LARGE] {
        sim().run(move |cluster| async move {
            let listener = TcpListener::bind("127.0.0.1:0").await?;
            let address = listener.local_addr()?;
            tokio::spawn(serve_in_the_run(listener, length));
            let expected = format!("{length} bytes in 5s");
            assert_eq!(get_from_both(&cluster, address).await?, [expected.as_str(); 2]);
            Ok(())
        });
    }
}

#[test]
fn a_controller_whose_port_was_taken_is_reached_by_that_number() {
    // The test's mock has the port first, and answers with another length.
    let address = mock(after_2_ms);
    Sim::new().seeds(4).run(move |cluster| async move {
        let notes = Notes::default();
        let shared = notes.clone();
        cluster.controller("server", move |client| {
            let notes = shared.clone();
            async move {
                _ = create_secret(&client, "up").await;
                tokio::spawn(serve_in_the_run(TcpListener::bind(address).await.unwrap(), 7));
                notes.add(get(&mut connect(address).await.unwrap()).await);
                pending::<()>().await;
            }
        });
        cluster.wait(TIMEOUT).await;
        notes.add(get(&mut connect(address).await?).await);
        assert_eq!(notes.lines(), ["7 bytes in 5s", "2 bytes in 0ns"]);
        Ok(())
    });
}

#[test]
fn each_seed_reaches_its_own_controller_on_a_port_that_all_ask_for() {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let lengths = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(1));
    Sim::new().seeds(40).run(move |cluster| {
        let length = lengths.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        async move {
            cluster.controller("server", move |client| async move {
                _ = create_secret(&client, "up").await;
                serve_in_the_run(TcpListener::bind(address).await?, length).await
            });
            cluster.wait(SECOND).await;
            assert_eq!(get(&mut connect(address).await?).await, format!("{length} bytes in 5s"));
            Ok(())
        }
    });
}

#[test]
fn a_mock_is_found_as_localhost_and_refuses_connections_once_it_has_stopped() {
    Sim::new().run(async |_| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        let address = listener.local_addr()?;
        connect(("localhost", address.port())).await?;
        drop(listener);
        let error = connect(address).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionRefused);
        Ok(())
    });
}
