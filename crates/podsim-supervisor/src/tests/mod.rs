//! Most of these tests run twice: once to start their own executable under the supervisor, and once
//! as that program.

mod network;
mod processes;
mod time;

use std::{
    env,
    os::unix::net::UnixListener,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use crate::{Error, Launch, News, Remark, State, Supervisor};

const INSIDE: &str = "PODSIM_TEST_IS_SUPERVISED";
const EPOCH: Duration = Duration::from_secs(1_735_689_600);

#[derive(Debug, PartialEq)]
struct Ran {
    state: State,
    elapsed: Duration,
    output: String,
    remarks: Vec<Remark>,
}

fn launch(command: &[&str]) -> Launch {
    Launch {
        command: command.iter().map(Into::into).collect(),
        environment: env::vars_os().chain([(INSIDE.into(), "1".into())]).collect(),
        folder: None,
        seed: 1,
        epoch: EPOCH,
        host_name: "pod-1".into(),
        stand_ins: Vec::new(),
        server_addresses: Vec::new(),
        has_network: false,
        spin_limit: Duration::from_secs(20),
        on_work: Arc::new(|| {}),
    }
}

/// The launch of the test that calls this.
fn this_test() -> Launch {
    let (executable, thread) = (env::current_exe().unwrap(), thread::current());
    launch(&[executable.to_str().unwrap(), "--exact", thread.name().unwrap(), "--nocapture"])
}

fn is_inside() -> bool {
    env::var_os(INSIDE).is_some()
}

/// Runs a program until it ends, or waits for ever.
fn run(launch: Launch) -> Result<Ran, Error> {
    let (mut supervisor, _): (_, UnixListener) = Supervisor::start(launch)?;
    run_from(&mut supervisor, News::default())
}

fn run_from(supervisor: &mut Supervisor, mut news: News) -> Result<Ran, Error> {
    let (mut output, mut remarks) = (Vec::new(), Vec::new());
    loop {
        let pause = supervisor.run(news)?;
        output.extend(pause.output);
        remarks.extend(pause.remarks.into_iter().filter(|it| *it != Remark::RandomAddresses));
        let State::Idle { until: Some(now) } = pause.state else {
            let output = String::from_utf8(output).unwrap();
            return Ok(Ran { state: pause.state, elapsed: news.now, output, remarks });
        };
        news = News { now, ..News::default() };
    }
}

#[track_caller]
fn passes(launch: Launch) -> Ran {
    let ran = run(launch).unwrap();
    assert!(matches!(ran.state, State::Ended(status) if status.success()), "{ran:#?}");
    ran
}

/// Runs `body` under the supervisor. Only the run outside gets a result.
#[track_caller]
fn supervised(body: impl FnOnce()) -> Option<Ran> {
    if is_inside() {
        body();
        return None;
    }
    let ran = passes(this_test());
    assert!(ran.output.contains("1 passed"), "{}", ran.output);
    Some(ran)
}

/// Asserts that `wait` takes this many seconds, and gives its result.
#[track_caller]
fn takes<T>(seconds: u64, wait: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = wait();
    let (took, wanted) = (start.elapsed(), Duration::from_secs(seconds));
    assert!(took.abs_diff(wanted) < Duration::from_millis(5), "{took:?} in place of {wanted:?}");
    result
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
