//! The kubeconfig of an endpoint. Only a file that podsim wrote is ever replaced or removed.

use std::{
    fs,
    io::{self, Write},
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use podsim_kube::yaml;

use super::{Endpoint, credentials::Credentials};

const MARK: &str = "# Written by podsim, which replaces and removes this file.\n";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} exists, and is not as podsim wrote it; give another path, or remove the file", .0.display())]
    Foreign(PathBuf),
    #[error("{} belongs to a server that still runs, on {}; stop that, or give another path", .0.display(), .1)]
    InUse(PathBuf, SocketAddr),
    #[error("cannot write the kubeconfig {}", .0.display())]
    Write(PathBuf, #[source] io::Error),
}

/// A written kubeconfig, which is removed when this is dropped.
pub struct Kubeconfig {
    path: PathBuf,
    /// None once the file is to stay.
    url: Option<String>,
}

impl Kubeconfig {
    /// Removes what an earlier server left at `path`, so that the file's presence means a server that is ready.
    pub fn make_room(path: &Path) -> Result<(), Error> {
        let failed = |cause| Error::Write(path.to_owned(), cause);
        let text = match fs::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(failed(error)),
            Ok(found) if found.is_file() => fs::read(path).map_err(failed)?,
            Ok(_) => return Err(Error::Foreign(path.to_owned())),
        };
        match own_server(&text) {
            // A lock would not outlast an editor that replaces the file.
            Some(server) if TcpStream::connect_timeout(&server, Duration::from_secs(1)).is_ok() => {
                Err(Error::InUse(path.to_owned(), server))
            }
            None if !text.is_empty() => Err(Error::Foreign(path.to_owned())),
            _ => fs::remove_file(path).map_err(failed),
        }
    }

    /// Leaves the file to whoever owns its folder.
    pub fn keep(mut self) {
        self.url = None;
    }

    /// Writes the file whole, readable only by its owner. `namespace` is a valid name.
    pub fn write(path: &Path, endpoint: &Endpoint, namespace: &str) -> Result<Self, Error> {
        let (url, text) = (&endpoint.url, text(&endpoint.url, &endpoint.credentials, namespace));
        let failed = |cause| Error::Write(path.to_owned(), cause);
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder).map_err(failed)?;
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(failed)?;
        file.write_all(text.as_bytes()).map_err(failed)?;
        file.persist_noclobber(path).map_err(|error| failed(error.error))?;
        Ok(Self { path: path.to_owned(), url: Some(url.clone()) })
    }
}

impl Drop for Kubeconfig {
    fn drop(&mut self) {
        let server = fs::read(&self.path).ok().and_then(|text| own_server(&text));
        if server.is_some_and(|server| self.url == Some(format!("https://{server}"))) {
            // If it stays, the next server replaces it.
            let _ = fs::remove_file(&self.path);
        }
    }
}

pub(crate) fn text(url: &str, credentials: &Credentials, namespace: &str) -> String {
    let (authority, token) =
        (BASE64_STANDARD.encode(&credentials.authority_pem), &credentials.token);
    format!(
        r#"{MARK}apiVersion: v1
kind: Config
current-context: podsim
clusters:
- name: podsim
  cluster:
    server: {url}
    certificate-authority-data: {authority}
users:
- name: podsim
  user:
    token: "{token}"
contexts:
- name: podsim
  context:
    cluster: podsim
    user: podsim
    namespace: "{namespace}"
"#
    )
}

/// The server of a kubeconfig that has podsim's one cluster, user and context, and nothing else.
/// kubectl drops the comment when it sets a namespace, so that is no sign.
fn own_server(text: &[u8]) -> Option<SocketAddr> {
    let objects = yaml::objects(text).ok()?;
    let [(_, config)] = &objects[..] else { return None };
    let only = |key: &str| match config[key].as_array()?.as_slice() {
        [entry] if entry["name"] == "podsim" => Some(entry),
        _ => None,
    };
    only("users").and(only("contexts"))?;
    let url = only("clusters")?["cluster"]["server"].as_str()?;
    url.strip_prefix("https://")?
        .parse()
        .ok()
        .filter(|server: &SocketAddr| server.ip().is_loopback())
}
