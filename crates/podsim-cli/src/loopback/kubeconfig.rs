//! The kubeconfig of an endpoint. Only a file that podsim wrote is ever replaced or removed.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use base64::prelude::{BASE64_STANDARD, Engine};
use podsim_kube::yaml;

use super::Endpoint;

/// kubectl drops comments when it changes a file, so a kubeconfig that others were merged into has lost this line.
const MARK: &str = "# Written by podsim, which replaces and removes this file.\n";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} exists, and is not as podsim wrote it; give another path, or remove the file", .0.display())]
    Foreign(PathBuf),
    #[error("cannot write the kubeconfig {}", .0.display())]
    Write(PathBuf, #[source] io::Error),
}

/// A written kubeconfig, which is removed when this is dropped.
pub struct Kubeconfig {
    path: PathBuf,
    text: String,
}

impl Kubeconfig {
    /// Removes what an earlier server left at `path`, so that the file's presence means a server that is ready.
    pub fn make_room(path: &Path) -> Result<(), Error> {
        let failed = |cause| Error::Write(path.to_owned(), cause);
        match fs::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(failed(error)),
            Ok(found) if found.is_file() && is_replaceable(&fs::read(path).map_err(failed)?) => {
                fs::remove_file(path).map_err(failed)
            }
            Ok(_) => Err(Error::Foreign(path.to_owned())),
        }
    }

    /// Writes the file whole, readable only by its owner. `namespace` is a valid name.
    pub fn write(path: &Path, endpoint: &Endpoint, namespace: &str) -> Result<Self, Error> {
        let (url, token) = (&endpoint.url, &endpoint.credentials.token);
        let authority = BASE64_STANDARD.encode(&endpoint.credentials.authority_pem);
        let text = format!(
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
        );
        let failed = |cause| Error::Write(path.to_owned(), cause);
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder).map_err(failed)?;
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(failed)?;
        file.write_all(text.as_bytes()).map_err(failed)?;
        file.persist_noclobber(path).map_err(|error| failed(error.error))?;
        Ok(Self { path: path.to_owned(), text })
    }
}

impl Drop for Kubeconfig {
    fn drop(&mut self) {
        if fs::read(&self.path).is_ok_and(|text| text == self.text.as_bytes()) {
            // If it stays, the next server replaces it.
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Whether the file is empty, or podsim's with nothing added.
fn is_replaceable(text: &[u8]) -> bool {
    let has_one_of_each = || {
        let is_single = |config: &serde_json::Value, key| {
            config[key].as_array().is_some_and(|entries| entries.len() == 1)
        };
        matches!(yaml::objects(text).as_deref(), Ok([(_, config)])
            if ["clusters", "users", "contexts"].into_iter().all(|key| is_single(config, key)))
    };
    text.is_empty() || text.starts_with(MARK.as_bytes()) && has_one_of_each()
}
