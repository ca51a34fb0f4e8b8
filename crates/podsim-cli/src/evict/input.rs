//! Makes a snapshot of a dump.

use std::collections::BTreeMap;
use std::path::PathBuf;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use podsim_evict::Snapshot;
use serde::de::DeserializeOwned;

use super::slim;
use crate::dump::{self, Error, Item, Times, Wanted};
use crate::restore;

/// The snapshot's time is left for the caller to choose.
pub fn read(paths: &[PathBuf]) -> Result<(Snapshot, Times), Error> {
    let (mut all, mut seen) = (Snapshot::default(), Seen::default());
    let wanted = Wanted { how: restore::HOW, max_pods: dump::MAX_PODS };
    let times = dump::read(paths, wanted, |item| {
        match item.type_() {
            ("", "Pod") => all.pods.extend(seen.first(&item)?.map(slim::pod)),
            ("", "Node") => all.nodes.extend(seen.first(&item)?.map(slim::node)),
            ("", "Namespace") => all.namespaces.extend(seen.first(&item)?),
            ("", "PersistentVolumeClaim") => all.claims.extend(seen.first(&item)?),
            ("", "PersistentVolume") => all.volumes.extend(seen.first(&item)?),
            ("policy", "PodDisruptionBudget") => all.budgets.extend(seen.first(&item)?),
            ("scheduling.k8s.io", "PriorityClass") => {
                all.priority_classes.extend(seen.first(&item)?)
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok((all, times))
}

/// The UID of each object so far, by its kind, namespace and name.
#[derive(Default)]
struct Seen(BTreeMap<String, Option<String>>);

impl Seen {
    /// The object, unless it was listed before and has only changed since.
    fn first<K>(&mut self, item: &Item) -> Result<Option<K>, Error>
    where
        K: DeserializeOwned + k8s_openapi::Metadata<Ty = ObjectMeta>,
    {
        let wrong = |cause| item.wrong(format!("this {} {cause}", item.kind));
        let name = item.meta("name").ok_or_else(|| wrong("has no name"))?;
        let key = [&item.kind, item.meta("namespace").unwrap_or_default(), name].join("/");
        let uid = item.meta("uid");
        match self.0.insert(key, uid.map(str::to_owned)) {
            None => {}
            Some(before) if uid.is_some() && before.as_deref() == uid => return Ok(None),
            Some(_) => return Err(wrong("is in the dump twice")),
        }
        let mut object: K = item.decode()?;
        slim::metadata(object.metadata_mut());
        Ok(Some(object))
    }
}
