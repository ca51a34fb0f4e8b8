//! The webhook against a server on loopback, JSON lines against a file, and the sink for tests.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use podsim_report::{
    Event, EventKind, JsonLines, Memory, QueueSettings, Reporter, Sender, Undelivered, Webhook,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
    task::JoinHandle,
};

fn event(run: &str) -> Event {
    Event::new(run, EventKind::Succeeded, Timestamp::UNIX_EPOCH)
}

async fn report(sender: impl Sender, runs: &[&str]) -> Vec<Result<(), Undelivered>> {
    let mut settings = QueueSettings::default();
    settings.max_backoff = Duration::from_millis(1);
    let (reporter, delivery) = Reporter::new(sender, settings).unwrap();
    let events: Vec<_> = runs.iter().map(|run| event(run)).collect();
    // The delivery ends as the last reporter is dropped.
    tokio::join!(async move { reporter.report(events).await }, delivery).0
}

/// This answer quotes the head of the request.
const ECHO: u16 = 400;

/// Gives each answer in turn, where 0 hangs up. Returns the head and the runs of each request.
async fn serve(answers: &'static [u16]) -> (String, JoinHandle<Vec<(String, Vec<String>)>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/events?key=1", listener.local_addr().unwrap());
    let server = tokio::spawn(async move {
        let mut requests = Vec::new();
        for status in answers {
            let (mut stream, mut head) =
                (BufReader::new(listener.accept().await.unwrap().0), String::new());
            while !head.ends_with("\r\n\r\n") {
                assert!(stream.read_line(&mut head).await.unwrap() > 0);
            }
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.unwrap().parse().unwrap()];
            stream.read_exact(&mut body).await.unwrap();
            let events: Vec<Event> = serde_json::from_slice(&body).unwrap();
            let said = if *status == ECHO { head.clone() } else { "no\u{1b}[2J".to_owned() };
            requests.push((head, events.into_iter().map(|event| event.run).collect()));
            if *status > 0 {
                let answer = format!("HTTP/1.1 {status} \r\nconnection: close\r\n\r\n{said}");
                stream.write_all(answer.as_bytes()).await.unwrap();
            }
        }
        requests
    });
    (url, server)
}

#[tokio::test]
async fn a_webhook_gets_a_batch_until_it_takes_it() {
    let (url, server) = serve(&[503, 0, 202]).await;
    let webhook = Webhook::new(&url).unwrap().header("authorization", "Bearer x").unwrap();
    assert_eq!(report(webhook, &["a", "b"]).await, [Ok(()), Ok(())]);
    for (head, runs) in server.await.unwrap() {
        assert!(head.starts_with("POST /events?key=1 "), "{head}");
        assert!(head.contains("authorization: Bearer x") && head.contains("application/json"));
        assert_eq!(runs, ["a", "b"]);
    }
}

#[tokio::test]
async fn an_event_that_a_webhook_rejects_fails_alone() {
    let (url, server) = serve(&[422, 422, 200]).await;
    let cause = "the sink rejected it: it answered 422 Unprocessable Entity no\\u{1b}[2J";
    let results = report(Webhook::new(&url).unwrap(), &["bad", "good"]).await;
    assert_eq!(results, [Err(Undelivered::Rejected(cause.into())), Ok(())]);
    let batches: Vec<_> =
        server.await.unwrap().into_iter().map(|(_, runs)| runs.join("+")).collect();
    assert_eq!(batches, ["bad+good", "bad", "good"]);
}

#[tokio::test]
async fn a_sink_that_quotes_the_request_gives_away_no_credential() {
    let (url, _server) = serve(&[ECHO]).await;
    let url = url.replace("events?key=1", "hooks/in-path?key=in-query");
    let webhook = Webhook::new(&url).unwrap().header("x-team", "in-header").unwrap();
    let error = report(webhook, &["a"]).await.remove(0).unwrap_err().to_string();
    assert!(error.contains("x-team: [redacted]") && !error.contains("in-"), "{error}");
}

#[test]
fn a_wrong_webhook_is_refused_without_its_secrets() {
    for url in
        ["", "runs.example.com/s3cret", "ftp://example.com/s3cret", "http://me:s3cret@example.com"]
    {
        let error = Webhook::new(url).unwrap_err().to_string();
        assert!(error.starts_with("the webhook's URL") && !error.contains("s3cret"), "{error}");
    }
    let webhook = Webhook::new("http://127.0.0.1:1/s3cret").unwrap();
    assert!(!format!("{webhook:?}").contains("s3cret"));
    assert!(!webhook.header("x-key", "s3cret\n").unwrap_err().to_string().contains("s3cret"));
}

#[tokio::test]
async fn lines_are_appended_and_a_broken_one_spoils_no_other() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "{\"id\":\"cut sh").unwrap();
    for runs in [&["a", "b"][..], &["c"]] {
        let results = report(JsonLines::append(&file).await.unwrap(), runs).await;
        assert!(results.iter().all(Result::is_ok));
    }
    let text = std::fs::read_to_string(&file).unwrap();
    let read: Vec<_> = text.lines().map(|line| serde_json::from_str(line).ok()).collect();
    assert_eq!(read, [None, Some(event("a")), Some(event("b")), Some(event("c"))]);
}

#[tokio::test]
async fn memory_keeps_a_batch_whose_answer_is_lost_and_none_that_fails() {
    let sink = Memory::default();
    sink.fail_next(2);
    sink.lose_answers(1);
    assert_eq!(report(sink.clone(), &["a"]).await, [Ok(())]);
    assert_eq!(sink.batches(), [[event("a")], [event("a")]]);
}
