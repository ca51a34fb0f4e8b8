//! What is waited for, and for how long, on a clock that the tests set.

use super::*;

const MS: Duration = Duration::from_millis(1);
const GET: &[u8] = b"GET /disks HTTP/1.1\r\nhost: cloud\r\n\r\n";
const EMPTY: &[u8] = b"HTTP/1.1 204 No Content\r\n\r\n";

fn patience() -> Patience {
    Patience::new(Duration::from_secs(20), Experience::default())
}

fn asking(patience: &Patience, question: &[u8]) -> Conversation {
    let mut conversation = Conversation::new(0, patience.clone(), Duration::ZERO);
    conversation.sent(question, Duration::ZERO);
    conversation
}

/// The millisecond at which it gives up on a silent peer.
fn given_up_at(conversation: &mut Conversation) -> u32 {
    (0..).find(|&ms| !conversation.keep_waiting(ms * MS, Duration::ZERO)).unwrap()
}

#[test]
fn a_response_is_awaited_up_to_its_last_byte_however_it_is_split() {
    let exchanges: [(&[u8], &[u8]); 6] = [
        (GET, EMPTY),
        (GET, b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n\r\n\r\n"),
        (GET, b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"),
        (GET, b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n3\r\n0\r\n\r\n0\r\n\r\n"),
        (GET, b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n0\r\nsum: 1\r\n\r\n"),
        (b"HEAD / HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n"),
    ];
    for (request, response) in exchanges {
        let mut conversation = Conversation::new(0, patience(), Duration::ZERO);
        for size in 1..=response.len() {
            conversation.sent(request, Duration::ZERO);
            for part in response.chunks(size) {
                assert!(conversation.expects_more());
                conversation.received(part, Duration::ZERO);
            }
            assert!(!conversation.expects_more(), "{}", response.escape_ascii());
        }
    }
}

#[test]
fn http2_waits_for_its_streams_and_not_for_acknowledgements() {
    let frame = |kind, flags, stream| [0, 0, 2, kind, flags, 0, 0, 0, stream, 7, 7];
    let (settings, window_update) = (frame(4, 1, 0), frame(8, 0, 1));
    let mut conversation = asking(&patience(), &[http2::PREFACE, &settings].concat());
    assert!(!conversation.expects_more());
    conversation.sent(&[frame(1, 5, 1), frame(1, 5, 3)].concat(), MS);
    conversation.sent(&frame(3, 0, 3), MS);
    for byte in [settings, window_update, frame(1, 4, 1), frame(0, 1, 1)].concat() {
        assert!(conversation.expects_more());
        conversation.received(&[byte], MS);
    }
    conversation.sent(&[window_update, settings].concat(), MS);
    assert!(!conversation.expects_more());
}

#[test]
fn waits_get_shorter_for_the_kind_of_request_that_goes_unanswered() {
    let patience = patience();
    let poll = |index| {
        let request = format!("GET /changes?after={index} HTTP/1.1\r\n\r\n");
        given_up_at(&mut asking(&patience, request.as_bytes()))
    };
    assert_eq!([0, 1, 2, 3, 4, 5, 6, 7].map(poll), [1000, 1000, 250, 250, 250, 250, 10, 10]);
    assert_eq!(given_up_at(&mut asking(&patience, GET)), 1000);

    asking(&patience, b"GET /changes?after=8 HTTP/1.1\r\n\r\n").received(EMPTY, MS);
    assert_eq!(poll(9), 250);
}

#[test]
fn requests_that_hang_side_by_side_count_once() {
    let patience = patience();
    let mut all = [GET; 10].map(|request| asking(&patience, request));
    assert_eq!(all.each_mut().map(given_up_at), [1000; 10]);
    assert_eq!(given_up_at(&mut asking(&patience, GET)), 1000);
}

#[test]
fn writes_that_are_never_answered_end_up_free() {
    let mut conversation = Conversation::new(0, patience(), Duration::ZERO);
    let waits = [(); 8].map(|()| {
        conversation.sent(b"reconciles:1|c\n", Duration::ZERO);
        given_up_at(&mut conversation)
    });
    assert_eq!(waits, [1000, 1000, 250, 250, 250, 250, 0, 0]);
}

#[test]
fn an_unknown_protocol_gets_twice_the_longest_pause_that_its_answers_have_had() {
    let patience = patience();
    let answered = |pause| {
        let mut conversation = asking(&patience, b"\x16\x03\x01");
        conversation.received(b"head", Duration::ZERO);
        conversation.received(b"body", pause * MS);
        given_up_at(&mut conversation) - pause
    };
    assert_eq!(
        [0, 0, 0, 0, 0, 0, 0, 8, 0].map(answered),
        [250, 250, 250, 250, 250, 250, 10, 10, 16]
    );
}

#[test]
fn a_peer_that_works_through_a_queue_is_waited_for() {
    let mut conversation = asking(&patience(), GET);
    assert!(conversation.keep_waiting(1500 * MS, 900 * MS));
    assert!(!conversation.keep_waiting(1900 * MS, 900 * MS));
}

#[test]
fn an_endless_answer_is_given_up_within_the_stall_budget() {
    for stall in [200, 2_000, 20_000] {
        let mut conversation = asking(&Patience::new(stall * MS, Experience::default()), GET);
        conversation.received(b"HTTP/1.1 200 OK\r\n\r\n", Duration::ZERO);
        let end = (0..stall).find(|&ms| {
            conversation.received(b"event\n", ms * MS);
            !conversation.keep_waiting(ms * MS, ms * MS)
        });
        assert!(end.is_some_and(|ms| ms >= stall / 4), "{end:?} of {stall}");
    }
}
