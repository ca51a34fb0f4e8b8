use std::{
    env,
    io::{ErrorKind, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream, UdpSocket},
    thread::{self, sleep},
    time::Duration,
};

use nix::sys::socket::{AddressFamily, Backlog, SockFlag, SockType, listen, socket};

use super::{is_inside, passes, run_from, seconds, supervised, takes, this_test};
use crate::{Launch, News, Remark, State, Supervisor};

const PEER: &str = "PODSIM_TEST_PEER";

fn with_peer(peer: SocketAddr) -> Launch {
    let mut launch = this_test();
    launch.environment.insert(PEER.into(), peer.to_string().into());
    launch
}

fn peer() -> SocketAddr {
    env::var(PEER).unwrap().parse().unwrap()
}

#[test]
fn a_companion_answers_on_virtual_time_and_a_socket_times_out_on_it() {
    supervised(|| {
        let listener = TcpListener::bind("[::]:8080").unwrap();
        assert_eq!(TcpListener::bind("[::]:8080").unwrap_err().kind(), ErrorKind::AddrInUse);
        let server = thread::spawn(move || {
            let (mut stream, client) = listener.accept().unwrap();
            assert!(client.ip().to_canonical().is_loopback());
            sleep(seconds(40));
            stream.write_all(b"head").unwrap();
            stream.write_all(&vec![7; 5_000_000]).unwrap();
        });
        let mut stream = TcpStream::connect("127.0.0.1:8080").unwrap();
        assert_eq!(stream.peer_addr().unwrap().to_string(), "127.0.0.1:8080");
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(seconds(30))).unwrap();
        assert_eq!(takes(30, || stream.read(&mut [0])).unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(takes(10, || stream.read_to_end(&mut Vec::new())).unwrap(), 5_000_004);
        server.join().unwrap();
        let refusal = TcpStream::connect("127.0.0.1:8080").unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn a_write_that_nobody_reads_times_out() {
    supervised(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        stream.set_write_timeout(Some(seconds(15))).unwrap();
        assert_eq!(stream.write_timeout().unwrap(), Some(seconds(15)));
        let error = takes(15, || stream.write_all(&vec![0; 10_000_000])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
    });
}

#[test]
fn each_program_has_the_ports_to_itself() {
    if is_inside() {
        let (_stream, datagrams) =
            (TcpListener::bind(peer()).unwrap(), UdpSocket::bind(peer()).unwrap());
        UdpSocket::bind("0.0.0.0:0").unwrap().send_to(b"own", peer()).unwrap();
        assert_eq!(datagrams.recv(&mut [0; 9]).unwrap(), 3);
        return sleep(seconds(60));
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = || Supervisor::start(with_peer(taken.local_addr().unwrap())).unwrap().0;
    let mut both = [start(), start()];
    for supervisor in &mut both {
        assert!(matches!(supervisor.run(News::default()).unwrap().state, State::Idle { .. }));
    }
    for supervisor in &mut both {
        let ran = run_from(supervisor, News::default()).unwrap();
        assert!(ran.output.contains("1 passed"), "{}", ran.output);
    }
}

#[test]
fn the_ports_of_the_machine_are_out_of_reach() {
    if is_inside() {
        assert_eq!(TcpStream::connect(peer()).unwrap_err().kind(), ErrorKind::ConnectionRefused);
        UdpSocket::bind("0.0.0.0:0").unwrap().send_to(b"leak", peer()).unwrap();
        return;
    }
    let (listener, datagrams) =
        std::iter::repeat_with(|| TcpListener::bind("127.0.0.1:0").unwrap())
            .find_map(|it| {
                UdpSocket::bind(it.local_addr().unwrap()).ok().map(|datagrams| (it, datagrams))
            })
            .unwrap();
    let address = listener.local_addr().unwrap();
    assert_eq!(passes(with_peer(address)).remarks, [Remark::Refused(address)]);
    listener.set_nonblocking(true).and_then(|()| datagrams.set_nonblocking(true)).unwrap();
    assert!(listener.accept().is_err() && datagrams.recv(&mut [0; 9]).is_err());
}

#[test]
fn with_the_network_a_real_answer_comes_before_the_timeout() {
    if is_inside() {
        let mut stream = TcpStream::connect(peer()).unwrap();
        stream.set_read_timeout(Some(seconds(30))).unwrap();
        stream.write_all(b"?").unwrap();
        return assert_eq!(stream.read(&mut [0]).unwrap(), 1);
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let launch = Launch { has_network: true, ..with_peer(listener.local_addr().unwrap()) };
    thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        stream.read_exact(&mut [0]).unwrap();
        sleep(Duration::from_millis(50));
        stream.write_all(b"!").unwrap();
    });
    assert_eq!(passes(launch).remarks, [Remark::UsedTheNetwork]);
}

#[test]
fn a_closed_listener_does_not_hide_another_on_its_port() {
    supervised(|| {
        drop(TcpListener::bind("127.0.0.1:8080").unwrap());
        let listener = TcpListener::bind("[::]:8080").unwrap();
        let _stream = TcpStream::connect("127.0.0.1:8080").unwrap();
        listener.accept().unwrap();
    });
}

#[test]
fn a_listener_needs_no_bind_and_takes_more_connections_than_its_queue_holds() {
    supervised(|| {
        let socket =
            socket(AddressFamily::Inet, SockType::Stream, SockFlag::empty(), None).unwrap();
        listen(&socket, Backlog::new(1).unwrap()).unwrap();
        let listener = TcpListener::from(socket);
        let connect = |_| TcpStream::connect(("127.0.0.1", listener.local_addr()?.port()));
        let streams = (0..20).map(connect).collect::<Result<Vec<_>, _>>().unwrap();
        streams.iter().for_each(|_| drop(listener.accept().unwrap()));
    });
}

#[test]
fn a_connected_datagram_socket_gets_its_answer() {
    supervised(|| {
        let server = UdpSocket::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        assert_eq!(address.ip().to_string(), "127.0.0.1");
        // The standard library would bind it first, and Go and the C library do not.
        let client = socket(AddressFamily::Inet, SockType::Datagram, SockFlag::empty(), None);
        let client = UdpSocket::from(client.unwrap());
        client.connect(address).and_then(|()| client.send(b"?")).unwrap();
        server.send_to(b"yes", server.recv_from(&mut [0]).unwrap().1).unwrap();
        assert_eq!((client.recv(&mut [0; 9]).unwrap(), client.peer_addr().unwrap()), (3, address));
    });
}
