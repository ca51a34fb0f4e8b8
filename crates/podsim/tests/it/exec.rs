//! What kube's client gets from a command that a behavior has a rule for.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::AttachParams};
use podsim::story::{
    ClusterSpec,
    behavior::{Behavior, ExecRule, Run},
};
use podsim::{Cluster, Sim};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::Instant;

const START: &str = "
- apply: {apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {containers: [{name: db, image: db}]}}
- expect: {object: pod/db, ready: true}";

/// The standard output, the standard error and the exit code.
type Outcome = (String, String, i32);

fn outcome(stdout: &str, stderr: &str, code: i32) -> Outcome {
    (stdout.into(), stderr.into(), code)
}

/// A cluster whose containers exit after an hour.
fn sim() -> Sim {
    let rule = |command: &str, stdout: &str| ExecRule {
        command: vec![command.into()],
        stdout: stdout.into(),
        ..ExecRule::default()
    };
    let minutes = |count: u64| Duration::from_secs(60 * count);
    let exec = vec![
        ExecRule { stderr: "behind\n".into(), exit_code: 3, ..rule("role --strict", "replica\n") },
        rule("role*", "primary\n"),
        ExecRule { takes: minutes(5), ..rule("dump", &"row\n".repeat(100_000)) },
        ExecRule { takes: minutes(120), ..rule("vacuum", "done\n") },
    ];
    let runs = vec![Run { exit_after: Some(minutes(60)), ..Run::default() }];
    let behaviors = vec![Behavior { runs, exec, ..Behavior::default() }];
    Sim::new().cluster(ClusterSpec { behaviors, ..ClusterSpec::default() })
}

async fn text_of(stream: Option<impl AsyncRead + Unpin>) -> String {
    let mut text = String::new();
    if let Some(mut stream) = stream {
        stream.read_to_string(&mut text).await.unwrap();
    }
    text
}

async fn exec(cluster: &Cluster, line: &str, params: AttachParams) -> Outcome {
    let pods = Api::<Pod>::default_namespaced(cluster.client());
    let mut process = pods.exec("db", line.split(' '), &params).await.unwrap();
    let (status, mut stdin) = (process.take_status().unwrap(), process.stdin());
    if let Some(stdin) = stdin.as_mut().filter(|_| !params.tty) {
        stdin.write_all(&vec![b'x'; 1 << 20]).await.unwrap();
    }
    let (stdout, stderr) = tokio::join!(text_of(process.stdout()), text_of(process.stderr()));
    let cause = status.await.unwrap().details.and_then(|details| details.causes?.pop()?.message);
    (stdout, stderr, cause.map_or(0, |code| code.parse().unwrap()))
}

#[test]
fn the_first_rule_that_matches_answers() {
    sim().run(async |cluster| {
        cluster.steps(START).await?;
        let plain = AttachParams::default;
        for (line, params, expected) in [
            ("role --strict", plain(), outcome("replica\n", "behind\n", 3)),
            ("role --strict", plain().stdout(false), outcome("", "behind\n", 3)),
            (
                "role --strict",
                AttachParams::interactive_tty(),
                outcome("replica\r\nbehind\r\n", "", 3),
            ),
            ("role --of db", plain(), outcome("primary\n", "", 0)),
            ("echo role", plain(), outcome("", "", 0)),
        ] {
            assert_eq!(exec(&cluster, line, params).await, expected, "{line}");
        }
        Ok(())
    });
}

#[test]
fn a_slow_command_takes_its_time_and_drops_its_input() {
    sim().run(async |cluster| {
        cluster.steps(START).await?;
        let start = Instant::now();
        let (stdout, _, code) = exec(&cluster, "dump", AttachParams::default().stdin(true)).await;
        assert_eq!((stdout.lines().count(), code, start.elapsed().as_secs()), (100_000, 0, 300));
        Ok(())
    });
}

#[test]
fn a_command_dies_with_its_container() {
    for (end, minutes) in [
        ("wait: 1s", 59),
        ("kill: pod/db", 10),
        ("delete: pod/db", 10),
        ("delete: {object: pod/db, force: true}", 10),
        ("removeNode: node-1", 10),
    ] {
        sim().run(move |cluster| async move {
            cluster.steps(START).await?;
            let (start, steps) = (Instant::now(), format!("- wait: 10m\n- {end}"));
            let command = exec(&cluster, "vacuum", AttachParams::default());
            let (got, ended) = tokio::join!(command, cluster.steps(steps.as_str()));
            assert_eq!(
                (got, start.elapsed().as_secs() / 60),
                (outcome("", "", 137), minutes),
                "{end}"
            );
            ended
        });
    }
}
