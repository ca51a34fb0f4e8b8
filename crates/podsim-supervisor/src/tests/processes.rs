use std::{
    fs::{self, File},
    io::{ErrorKind, Read},
    os::unix::process::CommandExt,
    process::Command,
    thread,
};

use super::{is_inside, launch, passes, run, run_from, seconds, this_test};
use crate::{Error, Launch, News, State, Supervisor};

#[test]
fn children_share_the_clock_and_signals_reach_them() {
    let script = "sleep 20 & sleep 50 & wait; timeout 10 sleep 1000; echo $?
        sleep 1000 & kill -KILL $!; wait $! 2>/dev/null; echo $?; (sleep 5; echo late) | cat";
    let ran = passes(launch(&["sh", "-c", script]));
    assert_eq!((ran.output.as_str(), ran.elapsed.as_secs()), ("124\n137\nlate\n", 65));
}

#[test]
fn a_thread_other_than_the_first_may_exec() {
    if is_inside() {
        let exec = || Command::new("sh").args(["-c", "sleep 60; echo done"]).exec();
        panic!("{:?}", thread::spawn(exec).join());
    }
    let ran = passes(this_test());
    assert!(ran.output.ends_with("done\n") && ran.elapsed.as_secs() == 60, "{ran:?}");
}

#[test]
fn the_seed_decides_all_randomness() {
    if is_inside() {
        let mut bytes = vec![0; 10_000];
        File::open("/dev/urandom").unwrap().read_exact(&mut bytes).unwrap();
        return println!("drawn {:?}\ndrawn {:?}", &bytes[9990..], getrandom::u64());
    }
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let output = passes(Launch { seed, ..this_test() }).output;
        Vec::from_iter(
            output.split("drawn").skip(1).map(|it| it.lines().next().unwrap().to_owned()),
        )
    });
    assert_eq!(first, again);
    assert!(first[0] != other[0] && first[1] != other[1], "{first:?}");
}

#[test]
fn a_program_that_is_asked_to_stop_has_time_to_clean_up() {
    let script = "trap 'sleep 7; echo cleaned; exit 3' TERM; mkfifo pipe; cat pipe & wait";
    let folder = tempfile::tempdir().unwrap();
    let launch = Launch { folder: Some(folder.path().into()), ..launch(&["sh", "-c", script]) };
    let (mut supervisor, _) = Supervisor::start(launch).unwrap();
    assert_eq!(
        run_from(&mut supervisor, News::default()).unwrap().state,
        State::Idle { until: None }
    );
    let news = News { now: seconds(100), terminate: true, has_io: false };
    let ran = run_from(&mut supervisor, news).unwrap();
    assert!(matches!(ran.state, State::Ended(status) if status.code() == Some(3)));
    assert_eq!((ran.output.as_str(), ran.elapsed.as_secs()), ("cleaned\n", 107));
}

#[test]
fn no_process_outlasts_its_supervisor() {
    let script = "setsid sleep 600 & echo $!; echo $$; wait";
    let (mut supervisor, _) = Supervisor::start(launch(&["sh", "-c", script])).unwrap();
    let output = String::from_utf8(supervisor.run(News::default()).unwrap().output).unwrap();
    // Where nothing reaps orphans, one stays as a zombie.
    let is_alive =
        |id| fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|it| !it.contains(") Z"));
    assert_eq!(output.lines().filter(|id| is_alive(*id)).count(), 2);
    drop(supervisor);
    assert_eq!(output.lines().filter(|id| is_alive(*id)).count(), 0);
}

#[test]
fn output_of_any_size_arrives_whole() {
    let ran = passes(launch(&["sh", "-c", "head -c 3000000 /dev/zero; echo end >&2"]));
    assert!(ran.output.len() == 3_000_004 && ran.output.ends_with("end\n"));
}

#[test]
fn the_program_finds_the_stand_ins_and_its_own_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().canonicalize().unwrap().join(name);
    fs::create_dir(path("secrets")).unwrap();
    for (name, text) in [("secrets/token", "token\n"), ("config", "real\n"), ("fake", "fake\n")] {
        fs::write(path(name), text).unwrap();
    }
    let stand_ins = vec![("/no/such".into(), path("secrets")), (path("config"), path("fake"))];
    let script = "ls /no/such; test -f /no/such/token && cat /no//such/token config ./secrets/../config; uname -n";
    let launch = Launch { stand_ins, folder: Some(path("")), ..launch(&["sh", "-c", script]) };
    assert_eq!(passes(launch).output, "token\ntoken\nfake\nfake\npod-1\n");
}

#[test]
fn a_program_that_cannot_start_is_an_error_with_the_cause() {
    for (program, kind) in [
        ("no-such-program", ErrorKind::NotFound),
        ("./missing", ErrorKind::NotFound),
        ("/etc/passwd", ErrorKind::PermissionDenied),
    ] {
        let error = run(launch(&[program]));
        assert!(
            matches!(&error, Err(Error::Start { cause, .. }) if cause.kind() == kind),
            "{error:?}"
        );
    }
}

#[test]
fn where_tracing_is_forbidden_the_error_says_so() {
    // The children of a traced process are traced already.
    super::supervised(|| assert!(matches!(run(launch(&["true"])), Err(Error::Forbidden(_)))));
}

#[test]
fn the_ends_of_a_named_pipe_meet_whichever_comes_first() {
    let script = "mkfifo pipe; (sleep 5; echo one > pipe) & cat pipe
        echo two > pipe & sleep 5; cat pipe";
    let folder = tempfile::tempdir().unwrap();
    let ran =
        passes(Launch { folder: Some(folder.path().into()), ..launch(&["sh", "-c", script]) });
    assert_eq!((ran.output.as_str(), ran.elapsed.as_secs()), ("one\ntwo\n", 10));
}

#[test]
fn a_loop_that_looks_for_a_file_lets_others_make_it() {
    let script = "(sleep 0.002; touch ready) & until [ -f ready ]; do :; done";
    let folder = tempfile::tempdir().unwrap();
    let ran =
        passes(Launch { folder: Some(folder.path().into()), ..launch(&["sh", "-c", script]) });
    assert_eq!(ran.remarks, []);
}

#[test]
fn a_read_of_zeros_is_not_cut_short() {
    let ran = passes(launch(&["sh", "-c", "dd if=/dev/zero bs=50000 count=1 2>/dev/null"]));
    assert_eq!(ran.output, "\0".repeat(50_000));
}
