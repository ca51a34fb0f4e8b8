//! What a command does in a running container. Nothing is ever run.

use std::{
    future::ready,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ExecOutput, Execution};
use podsim_kube::Clock;
use tokio::sync::mpsc::UnboundedReceiver;

use super::process::{Exit, Process};
use crate::{behavior::ExecRule, frame::time};

/// One of a behavior's rules, shared by all the processes that follow it.
#[derive(Debug)]
pub(super) struct Rule {
    rule: ExecRule,
    is_used: AtomicBool,
}

impl Rule {
    pub fn new(rule: &ExecRule) -> Self {
        Self { rule: rule.clone(), is_used: AtomicBool::new(false) }
    }

    pub fn is_used(&self) -> bool {
        self.is_used.load(Ordering::Relaxed)
    }
}

/// Starts `command` beside `process`, as the first of its rules that matches says.
pub(super) fn start(
    process: &mut Process,
    command: &[String],
    clock: &Clock,
    now: Timestamp,
) -> Execution {
    let Some(Rule { rule, is_used }) =
        process.exec_rules.iter().find(|it| it.rule.matches(command))
    else {
        if terminates_main_process(command) {
            process.terminate(now);
        }
        return Box::pin(ready(ExecOutput::default()));
    };
    is_used.store(true, Ordering::Relaxed);
    let ExecRule { stdout, stderr, exit_code, takes, .. } = rule.clone();
    let output = ExecOutput { stdout, stderr, exit_code };
    if takes == Duration::ZERO {
        return Box::pin(ready(output));
    }
    Box::pin(finish(output, time::after(now, takes), process.follow_end(), clock.clone()))
}

/// Gives `output` at `done`, unless the container ends before, which kills all its processes.
async fn finish(
    output: ExecOutput,
    done: Timestamp,
    mut ends: UnboundedReceiver<Timestamp>,
    clock: Clock,
) -> ExecOutput {
    let mut until = done;
    let ended = loop {
        tokio::select! {
            biased;
            end = ends.recv() => match end {
                Some(end) => until = until.min(end),
                // The process has gone with its pod or its node.
                None => break until.min(clock.now()),
            },
            () = clock.sleep_until(until) => break until,
        }
    };
    if ended < done {
        return ExecOutput { exit_code: Exit::Killed.code(), ..ExecOutput::default() };
    }
    output
}

/// Whether the command sends SIGTERM to PID 1. No other signal reaches it from inside its container.
fn terminates_main_process(command: &[String]) -> bool {
    let words: Vec<_> = command.iter().flat_map(|argument| argument.split_whitespace()).collect();
    let named = |word: &str, program| word.rsplit('/').next() == Some(program);
    let words = match words.as_slice() {
        [shell, "-c", script @ ..] if named(shell, "sh") || named(shell, "bash") => script,
        words => words,
    };
    match words {
        [kill, options @ .., "1"] if named(kill, "kill") => {
            matches!(
                options,
                [] | ["-TERM" | "-SIGTERM" | "-15"] | ["-s", "TERM" | "SIGTERM" | "15"]
            )
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_term_to_the_first_process_counts() {
        let terminates = |command: &[&str]| {
            terminates_main_process(&command.iter().map(|a| (*a).to_owned()).collect::<Vec<_>>())
        };
        assert!(terminates(&["kill", "1"]) && terminates(&["/bin/kill", "-s", "TERM", "1"]));
        assert!(terminates(&["/bin/sh", "-c", "kill -15 1"]));
        assert!(!terminates(&["kill", "-9", "1"]) && !terminates(&["kill", "11"]));
        assert!(!terminates(&["echo", "kill", "1"]) && !terminates(&[]));
    }
}
