//! The files, variables and addresses that a program would find in its pod.

use std::{
    env,
    ffi::OsString,
    fs, io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use podsim_sim::Pod;

use crate::{
    confinement::{furnish, home_of_the_account},
    loopback::{credentials::Credentials, kubeconfig},
    program::Environment,
};

/// The Service `default/kubernetes`.
pub const SERVICE: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(10, 96, 0, 1)), 443);
/// The same server, as the kubeconfig names it.
pub const ON_LOOPBACK: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 56443);
pub const SERVICE_NAMES: [&str; 5] = [
    "10.96.0.1",
    "kubernetes.default.svc.cluster.local",
    "kubernetes.default.svc",
    "kubernetes.default",
    "kubernetes",
];
pub const NAME_SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(10, 96, 0, 10)), 53);

const TEMPORARY: &str = "tmp";

/// Writes the pod's files beside its `kubeconfig`. Returns the paths that they stand in for, each
/// with its file.
pub fn write_files(
    kubeconfig: &Path,
    credentials: &Credentials,
    pod: &Pod,
) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let beside = |name| kubeconfig.with_file_name(name);
    let url = format!("https://{ON_LOOPBACK}");
    fs::write(kubeconfig, kubeconfig::text(&url, credentials, pod.namespace()))?;

    let account = beside("secrets").join("kubernetes.io/serviceaccount");
    fs::create_dir_all(&account)?;
    fs::write(account.join("token"), &credentials.token)?;
    fs::write(account.join("ca.crt"), &credentials.authority_pem)?;
    fs::write(account.join("namespace"), pod.namespace())?;
    let mut stand_ins =
        Vec::from(["/var/run/secrets", "/run/secrets"].map(|it| (it.into(), beside("secrets"))));

    fs::create_dir(beside(TEMPORARY))?;
    let name = &pod.name;
    let mut hosts =
        format!("127.0.0.1 localhost {name}\n::1 localhost\n{}\n", SERVICE_NAMES.join(" "));
    let mut in_etc = vec![("hostname", format!("{name}\n"))];
    match pod.has_network() {
        true => hosts += &fs::read_to_string("/etc/hosts").unwrap_or_default(),
        false => in_etc.push(("resolv.conf", format!("nameserver {}\n", NAME_SERVER.ip()))),
    }
    for (file, text) in in_etc.into_iter().chain([("hosts", hosts)]) {
        fs::write(beside(file), text)?;
        stand_ins.push((Path::new("/etc").join(file), beside(file)));
    }

    // A program that ignores the variable finds podsim in place of the user's cluster.
    let in_home = furnish(&beside("home"), kubeconfig)?;
    let folders =
        [env::home_dir(), home_of_the_account()].into_iter().flatten().map(|it| it.join(".kube"));
    for folder in folders {
        cover(&mut stand_ins, folder.clone(), &in_home);
        cover(&mut stand_ins, folder.join("config"), kubeconfig);
    }
    // On a run's thread, to ask for the variable by name gives a decoy.
    let named = env::vars_os().find(|(name, _)| name == "KUBECONFIG").unwrap_or_default().1;
    for file in env::split_paths(&named).filter(|file| file.is_file()) {
        cover(&mut stand_ins, file, kubeconfig);
    }
    Ok(stand_ins)
}

fn cover(stand_ins: &mut Vec<(PathBuf, PathBuf)>, path: PathBuf, stand_in: &Path) {
    let paths = path.canonicalize().into_iter().chain(std::path::absolute(path));
    for entry in paths.map(|path| (path, stand_in.to_owned())) {
        if !stand_ins.contains(&entry) {
            stand_ins.push(entry);
        }
    }
}

/// Adds what the kubelet would, and keeps a proxy from standing before the server.
pub fn add_variables(environment: &mut Environment, kubeconfig: &Path, pod: &Pod) {
    // A seed draws the same temporary names in each run, and a crash leaves those files behind.
    if !pod.settings.env.contains_key("TMPDIR") {
        environment.insert("TMPDIR".into(), kubeconfig.with_file_name(TEMPORARY).into());
    }
    let (host, port) = (SERVICE.ip().to_string(), SERVICE.port().to_string());
    let service = [("HOST", &host), ("PORT", &port), ("PORT_HTTPS", &port)];
    environment.extend(
        service.map(|(name, value)| (format!("KUBERNETES_SERVICE_{name}").into(), value.into())),
    );
    let is_a_proxy = |name: &OsString| {
        ["http_proxy", "https_proxy", "all_proxy"].iter().any(|it| name.eq_ignore_ascii_case(it))
    };
    if !pod.has_network() {
        let is_given = |name: &OsString| pod.settings.env.keys().any(|it| **it == **name);
        environment.retain(|name, _| !is_a_proxy(name) || is_given(name));
    }
    if environment.keys().any(is_a_proxy) {
        let names = ["no_proxy", "NO_PROXY"].map(OsString::from);
        let mut direct =
            OsString::from(format!("{},{}", ON_LOOPBACK.ip(), SERVICE_NAMES.join(",")));
        names
            .iter()
            .filter_map(|name| environment.get(name))
            .for_each(|more| direct.extend([",".as_ref(), &**more]));
        environment.extend(names.map(|name| (name, direct.clone())));
    }
}
