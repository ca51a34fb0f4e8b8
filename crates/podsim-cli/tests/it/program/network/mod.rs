//! What a program sends stays on the machine unless the user allows it.

use std::{fs, process::Command};

use super::{CONNECT, HERE, folder_with, podsim, with_script};
use crate::command::said_by;

/// The addresses of a simulated pod and of the cluster's name server, which a real network may have.
const HOST: &str = "10.244.0.2";
const NAME_SERVER: &str = "10.96.0.10";

/// What the listeners heard, what the program got, and podsim's warnings.
struct Outcome {
    heard: Vec<String>,
    got: String,
    warnings: String,
}

/// podsim and the listeners share new namespaces, which lead nowhere else. Their mounts keep a
/// lookup from going to the machine's own resolver.
fn send_with(flags: &[&str]) -> Outcome {
    let folder = folder_with("[{wait: 1m}]");
    let script = format!("python3 '{HERE}/network/send.py' {HOST} >got; {CONNECT}");
    let podsim = podsim(folder.path(), &with_script(flags, &script));
    let setting = format!(
        r#"PATH=$PATH:/usr/sbin:/sbin
        ip link set lo up; ip address add {HOST} dev lo; ip address add {NAME_SERVER} dev lo
        echo nameserver {NAME_SERVER} >resolv.conf; echo hosts: files dns >nsswitch.conf
        for file in resolv.conf nsswitch.conf; do mount --bind $file /etc/$file; done
        if [ -d /run/nscd ]; then mount -t tmpfs none /run/nscd; fi
        exec python3 '{HERE}/network/listen.py' {HOST} {NAME_SERVER} "$0" "$@""#
    );
    let mut unshare = Command::new("unshare");
    unshare.args(["-rnm", "sh", "-ec", &setting]).arg(podsim.get_program()).args(podsim.get_args());
    for (name, value) in podsim.get_envs() {
        match value {
            Some(value) => unshare.env(name, value),
            None => unshare.env_remove(name),
        };
    }
    unshare.current_dir(folder.path());
    let said = said_by(unshare, "");
    assert_eq!(said.code, 0, "{said:#?}");
    let heard = said.stdout.lines().filter_map(|line| line.strip_prefix("heard "));
    Outcome {
        heard: heard.map(str::to_owned).collect(),
        got: fs::read_to_string(folder.path().join("got")).unwrap(),
        warnings: said.stderr,
    }
}

#[test]
#[ignore = "needs python3, ip and user namespaces"]
fn real_clients_reach_no_other_host_by_default() {
    let Outcome { heard, got, warnings } = send_with(&[]);
    assert!(heard.is_empty(), "{heard:?}");
    // ENETUNREACH and EAI_AGAIN.
    assert_eq!(got, "TCP: OSError 101\nUDP: OSError 101\nlookup: gaierror -3\n");
    assert!(warnings.contains(&format!("was kept from {HOST}:7000")), "{warnings}");
    assert!(warnings.contains("has no name server"), "{warnings}");
}

#[test]
#[ignore = "needs python3, ip and user namespaces"]
fn real_clients_reach_another_host_if_that_is_allowed() {
    let Outcome { heard, got, .. } = send_with(&["--allow-network"]);
    assert_eq!(heard, ["TCP", "UDP", "a lookup"]);
    assert_eq!(got, format!("TCP: hello\nUDP: hello\nlookup: {HOST}\n"));
}
