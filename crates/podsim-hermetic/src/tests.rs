//! What a sealed thread sees, and that other threads see none of it.

#![expect(clippy::disallowed_types, clippy::disallowed_methods, reason = "they are the subject")]

use std::{
    collections::HashSet,
    io::ErrorKind,
    net::{SocketAddr, TcpListener, TcpStream, UdpSocket},
    sync::Mutex,
    thread,
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use super::*;

fn draws() -> (Vec<u32>, u64, u64) {
    let order = (0..64).collect::<HashSet<u32>>().into_iter().collect();
    (order, fastrand::u64(..), ahash::RandomState::new().hash_one(1))
}

fn sealed<T: Send + 'static>(seed: u64, body: impl FnOnce(&Seal) -> T + Send + 'static) -> T {
    thread::spawn(move || body(&Seal::new(seed))).join().expect("the test's thread ends")
}

#[test]
fn a_seed_decides_every_draw_of_its_own_thread_only() {
    let [first, again, other] = [1, 1, 2].map(|seed| sealed(seed, |_| draws()));
    assert_eq!(first, again);
    assert!(first.0 != other.0 && first.1 != other.1 && first.2 != other.2);

    let [one, two] = [1, 1].map(|seed| sealed(seed, |_| thread::spawn(draws).join().unwrap()));
    assert!(one.0 != two.0 && one.1 != two.1 && one.2 != two.2);
}

#[test]
fn the_clocks_follow_tokio_on_a_sealed_thread_only() {
    let unix_time = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let hour = Duration::from_secs(3600);
    sealed(0, move |seal| {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_time().start_paused(true).build().unwrap().block_on(async {
            seal.follow_tokio(hour);
            let started = Instant::now();
            tokio::time::sleep(hour).await;
            assert_eq!(started.elapsed(), hour);
            assert_eq!(unix_time().as_secs(), 7200);
            assert!(unix_time() < unix_time());
            assert!(thread::spawn(unix_time).join().unwrap() > hour * 24 * 365);
        });
    });
}

#[test]
fn only_a_listener_of_this_process_is_reached_and_the_rest_is_reported() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap();
    // It keeps the port from others, and does not listen.
    let bound = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    bound.bind(&SocketAddr::new(own.ip(), 0).into()).unwrap();
    let other = bound.local_addr().unwrap().as_socket().unwrap();
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&seen);
    let errors = thread::spawn(move || {
        refuse_network(Arc::new(move |target| sink.lock().unwrap().push(target.to_owned())));
        let [own_port, other_port] = [own, other].map(|it| TcpStream::connect(it).map(drop));
        [own_port, other_port, datagrams.connect(own)].map(|it| it.err().map(|error| error.kind()))
    });
    let stopped = Some(ErrorKind::NetworkUnreachable);
    assert_eq!(errors.join().unwrap(), [None, stopped, stopped]);
    assert_eq!(*seen.lock().unwrap(), [other.to_string(), own.to_string()]);
    bound.listen(1).unwrap();
    TcpStream::connect(other).expect("other threads keep the network");
}

#[test]
#[expect(unsafe_code, reason = "it calls as getrandom 0.2 does")]
fn the_raw_system_call_is_seeded_unless_the_network_is_real() {
    let draw = |seed, has_network: bool| {
        let draw = move || {
            let (_seal, mut bytes) = (crate::Seal::new(seed), [0_u8; 16]);
            if !has_network {
                crate::refuse_network(std::sync::Arc::new(|_| {}));
            }
            // SAFETY: the buffer has that length.
            assert_eq!(
                unsafe { libc::syscall(libc::SYS_getrandom, bytes.as_mut_ptr(), 16, 0) },
                16
            );
            bytes
        };
        std::thread::spawn(draw).join().unwrap()
    };
    assert_eq!(draw(1, false), draw(1, false));
    assert_ne!(draw(1, false), draw(2, false));
    assert_ne!(draw(1, true), draw(1, true));
}
