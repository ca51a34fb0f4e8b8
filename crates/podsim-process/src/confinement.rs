//! Keeps a program on the wall clock from the user's real cluster, even if it ignores `KUBECONFIG`.
//!
//! On Linux it gets mounts of its own, in which podsim's kubeconfig covers the user's. Elsewhere it
//! gets another `HOME`, which stops only a program that asks the environment where home is.

use std::{
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    process::{Command, ExitCode, Stdio},
};

use podsim_sim::real_cluster::{SERVICE_ACCOUNT, has_content, named_kubeconfigs};
use serde::{Deserialize, Serialize};

use crate::program::Environment;

pub(super) const HELPER: &str = "--internal-confine";
/// As a shell's, for a command that cannot be run.
const CANNOT_START: u8 = 127;

/// The user's kubeconfig, which cannot be hidden from a program on this machine.
#[derive(Debug, thiserror::Error)]
#[error(
    "the program was not run: it could reach the cluster of {}, and podsim cannot hide that file \
     here ({cause}). Move the file away, or run podsim in a container. If the program finds its \
     cluster only through KUBECONFIG or HOME, as the official clients do, add --unconfined",
    .file.display()
)]
pub struct InReach {
    file: PathBuf,
    cause: String,
}

#[derive(Debug, PartialEq)]
pub(super) enum Confinement {
    NothingToHide,
    Mounts(Credentials),
    /// A copy of this folder, made of links, with another `.kube`.
    OtherHome(PathBuf),
}

/// What there is to hide.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Credentials {
    kubeconfigs: Vec<PathBuf>,
    /// They are covered whole, because tools replace the files in them.
    folders: Vec<PathBuf>,
}

/// The two answers to where home is.
struct Homes {
    by_variable: Option<PathBuf>,
    by_account: Option<PathBuf>,
}

fn kubeconfig_in(home: &Option<PathBuf>) -> Option<PathBuf> {
    home.as_ref().map(|home| home.join(".kube/config")).filter(|path| has_content(path))
}

impl Credentials {
    fn find(homes: &Homes) -> Self {
        let in_homes: Vec<_> =
            [&homes.by_variable, &homes.by_account].into_iter().filter_map(kubeconfig_in).collect();
        let named = named_kubeconfigs().unwrap_or_default();
        let files = in_homes.iter().chain(&named).filter(|path| has_content(path));
        let folders =
            in_homes.iter().filter_map(|path| path.parent()).chain([Path::new(SERVICE_ACCOUNT)]);
        Self {
            kubeconfigs: files.filter_map(|path| path.canonicalize().ok()).collect(),
            folders: folders.filter_map(|path| path.canonicalize().ok()).collect(),
        }
    }
}

impl Confinement {
    pub fn for_this_machine(command: &[OsString], is_waived: bool) -> Result<Self, InReach> {
        let homes = Homes { by_variable: env::home_dir(), by_account: home_of_the_account() };
        let credentials = Credentials::find(&homes);
        Ok(if credentials == Credentials::default() {
            Self::NothingToHide
        } else if is_waived {
            Self::without_mounts(&homes)
        } else if let Err(cause) = try_mounts(&credentials) {
            if let Some(file) = still_in_reach(&homes, &credentials, command) {
                return Err(InReach { file, cause });
            }
            Self::without_mounts(&homes)
        } else {
            Self::Mounts(credentials)
        })
    }

    /// The command that starts `words`, for which `kubeconfig` is the only one.
    pub fn command(
        &self,
        words: &[OsString],
        mut environment: Environment,
        kubeconfig: &Path,
    ) -> io::Result<Command> {
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let home = kubeconfig.with_file_name("home");
        let mut command = Command::new(program);
        match self {
            Self::NothingToHide => {}
            Self::Mounts(credentials) => {
                command = in_mounts(credentials, &furnish(&home, kubeconfig)?)?;
                command.arg(program);
            }
            Self::OtherHome(real) => {
                furnish(&home, kubeconfig)?;
                link_the_rest(real, &home)?;
                environment
                    .extend(["HOME", "USERPROFILE"].map(|it| (it.into(), home.clone().into())));
            }
        }
        command.args(arguments).env_clear().envs(environment);
        Ok(command)
    }

    fn without_mounts(homes: &Homes) -> Self {
        let home =
            homes.by_variable.clone().filter(|_| kubeconfig_in(&homes.by_variable).is_some());
        home.map_or(Self::NothingToHide, Self::OtherHome)
    }
}

/// A kubeconfig that no change of the environment hides.
fn still_in_reach(
    homes: &Homes,
    credentials: &Credentials,
    command: &[OsString],
) -> Option<PathBuf> {
    let words = command.iter().filter_map(|word| word.to_str());
    let mut paths = words
        .flat_map(|word| word.split(['=', ' ']))
        .filter_map(|it| Path::new(it).canonicalize().ok());
    kubeconfig_in(&homes.by_account)
        .or_else(|| paths.find(|it| credentials.kubeconfigs.contains(it)))
}

/// Gives `home` a `.kube` with this kubeconfig, and returns that folder.
pub(super) fn furnish(home: &Path, kubeconfig: &Path) -> io::Result<PathBuf> {
    let folder = home.join(".kube");
    fs::create_dir_all(&folder)?;
    fs::copy(kubeconfig, folder.join("config"))?;
    Ok(folder)
}

/// Interpreters and build tools keep their packages at home.
fn link_the_rest(real: &Path, home: &Path) -> io::Result<()> {
    #[cfg(unix)]
    for entry in fs::read_dir(std::path::absolute(real)?)? {
        let entry = entry?;
        if entry.file_name() != ".kube" {
            std::os::unix::fs::symlink(entry.path(), home.join(entry.file_name()))?;
        }
    }
    Ok(())
}

#[cfg(unix)]
pub(super) fn home_of_the_account() -> Option<PathBuf> {
    Some(nix::unistd::User::from_uid(nix::unistd::getuid()).ok()??.dir)
}

#[cfg(not(unix))]
pub(super) fn home_of_the_account() -> Option<PathBuf> {
    env::home_dir()
}

fn in_mounts(credentials: &Credentials, cover: &Path) -> io::Result<Command> {
    let mut command = super::helper(HELPER)?;
    command.arg(serde_json::to_string(&(credentials, cover))?);
    Ok(command)
}

/// Containers and some distributions allow no mounts.
fn try_mounts(credentials: &Credentials) -> Result<(), String> {
    let attempt = || {
        let cover = tempfile::tempdir()?;
        fs::write(cover.path().join("config"), "")?;
        in_mounts(credentials, cover.path())?.stdin(Stdio::null()).output()
    };
    let output = attempt().map_err(|cause| cause.to_string())?;
    output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| String::from_utf8_lossy(&output.stderr).trim().to_owned())
}

/// The helper: it covers the credentials, and then becomes the program, if it is given one.
pub(super) fn enter(mut arguments: impl Iterator<Item = OsString>) -> ExitCode {
    let plan = serde_json::from_slice(arguments.next().unwrap_or_default().as_encoded_bytes());
    let entered = plan
        .map_err(io::Error::from)
        .and_then(|(credentials, cover): (_, PathBuf)| mount_over(&credentials, &cover));
    let failure = match (entered, arguments.next()) {
        (Ok(()), None) => return ExitCode::SUCCESS,
        (Ok(()), Some(program)) => {
            let cause = replace_this_process(Command::new(&program).args(arguments));
            format!("cannot start {}: {cause}", program.display())
        }
        (Err(cause), _) => format!("cannot make a mount namespace: {cause}"),
    };
    eprintln!("{}", podsim_kube::printable(&failure));
    ExitCode::from(CANNOT_START)
}

#[cfg(target_os = "linux")]
fn mount_over(credentials: &Credentials, cover: &Path) -> io::Result<()> {
    use nix::{
        mount::{MsFlags, mount},
        sched::{CloneFlags, unshare},
        unistd::{getegid, geteuid},
    };
    const NONE: Option<&str> = None;

    let (user, group) = (geteuid(), getegid());
    if unshare(CloneFlags::CLONE_NEWNS).is_err() {
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // Without this, the covers would show in the rest of the system.
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
    let files = credentials.kubeconfigs.iter().map(|file| (cover.join("config"), file));
    for (cover, covered) in files.chain(credentials.folders.iter().map(|it| (cover.to_owned(), it)))
    {
        mount(Some(&cover), covered, NONE, MsFlags::MS_BIND, NONE)?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn mount_over(_: &Credentials, _: &Path) -> io::Result<()> {
    Err(io::Error::other("only Linux has them"))
}

#[cfg(unix)]
fn replace_this_process(command: &mut Command) -> io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

#[cfg(not(unix))]
fn replace_this_process(_: &mut Command) -> io::Error {
    io::ErrorKind::Unsupported.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_mounts_only_what_the_environment_leads_to_can_be_hidden() {
        let home = tempfile::tempdir().unwrap();
        let home = home.path().canonicalize().unwrap();
        let file = home.join(".kube/config");
        fs::create_dir(home.join(".kube")).unwrap();
        fs::write(&file, "clusters: []").unwrap();
        let credentials = Credentials { kubeconfigs: vec![file.clone()], folders: Vec::new() };

        let mut homes = Homes { by_variable: Some(home.clone()), by_account: None };
        assert_eq!(Confinement::without_mounts(&homes), Confinement::OtherHome(home.clone()));
        assert_eq!(still_in_reach(&homes, &credentials, &["operator".into()]), None);
        let named = ["operator".into(), format!("--kubeconfig={}", file.display()).into()];
        assert_eq!(still_in_reach(&homes, &credentials, &named), Some(file.clone()));
        homes.by_account = Some(home);
        assert_eq!(still_in_reach(&homes, &credentials, &["operator".into()]), Some(file));
    }
}
