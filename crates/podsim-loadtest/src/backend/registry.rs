//! The backends by their type, and what is done for all of them.

use std::{collections::BTreeMap, fmt, sync::Arc};

use kube::ResourceExt;
use podsim_kube::{names, suggest};

use super::{Backend, Object, Request};
use crate::{FieldError, LoadTest, Settings, error::check_name};

/// On all of a test's objects and pods, with its name.
pub(crate) const TEST_LABEL: &str = "loadtest.podsim/test";

/// Backends and their settings. Registries share nothing.
#[derive(Clone)]
pub struct Registry {
    backends: BTreeMap<String, Arc<dyn Backend>>,
    pub(crate) settings: Settings,
}

/// A registry has a backend of this type already.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("backend already registered: {0}")]
pub struct DuplicateBackend(String);

impl Registry {
    /// The backends `Fake`, `JMeter`, `Locust`, `K6` and `Ghz`.
    pub fn new(settings: Settings) -> Self {
        let backends = settings.built_in.backends(&settings.placement.annotations);
        let backends = backends.map(|backend| (backend.type_().to_owned(), backend));
        Self { backends: backends.into(), settings }
    }

    /// No backends.
    pub fn empty(settings: Settings) -> Self {
        Self { backends: BTreeMap::new(), settings }
    }

    /// Adds a backend.
    pub fn with(mut self, backend: impl Backend) -> Result<Self, DuplicateBackend> {
        let type_ = backend.type_().to_owned();
        match self.backends.insert(type_.clone(), Arc::new(backend)) {
            Some(_) => Err(DuplicateBackend(type_)),
            None => Ok(self),
        }
    }

    /// The backend for a `spec.type`.
    pub fn get(&self, type_: &str) -> Result<&Arc<dyn Backend>, FieldError> {
        self.backends.get(type_).ok_or_else(|| {
            let types: Vec<_> = self.backends.keys().map(String::as_str).collect();
            let hint = match suggest(type_, types.iter().copied()) {
                Some(meant) => format!("did you mean {meant}?"),
                None => format!("there are: {}", types.join(", ")),
            };
            let problem = "no backend registered for current loadtest type";
            FieldError::new("spec.type", format!("{problem} {type_:?}; {hint}"))
        })
    }

    /// What the controller creates for a test, in its order.
    ///
    /// These are the backend's objects, each with the test's namespace, label and owner reference.
    /// Pods have the settings. Jobs are suspended, and unless they say otherwise have the spec's
    /// `backoffLimit` and pods that are not restarted.
    pub fn objects(&self, test: &LoadTest) -> Result<Vec<Object>, FieldError> {
        let (name, backend) = (test.name_any(), self.get(&test.spec.type_)?);
        check_name("metadata.name", &name, names::dns_label)?;
        let (spec, report_url) = (backend.transform(&test.spec)?, self.settings.report_url(&name));
        let request = Request { test, name: &name, spec: &spec, report_url: report_url.as_deref() };
        let mut objects = backend.objects(&request)?;
        for object in &mut objects {
            self.complete(object, &request, backend.takes_pod_settings());
        }
        Ok(objects)
    }

    fn complete(&self, object: &mut Object, request: &Request<'_>, takes_pod_settings: bool) {
        let label = || [(TEST_LABEL.to_owned(), request.name.to_owned())];
        let metadata = object.metadata_mut();
        metadata.namespace = Some(request.name.to_owned());
        metadata.labels.get_or_insert_default().extend(label());
        metadata.owner_references = request.test.as_owner();
        let is_job = object.as_job().is_some();
        if let Some((metadata, pod)) = object.pod_mut() {
            metadata.labels.get_or_insert_default().extend(label());
            if takes_pod_settings {
                self.settings.placement.apply(metadata, pod);
            }
            if is_job {
                pod.restart_policy.get_or_insert_with(|| "Never".to_owned());
            }
            if let Some(policy) = &self.settings.pull_policy {
                let containers =
                    pod.init_containers.iter_mut().flatten().chain(&mut pod.containers);
                containers.for_each(|it| it.image_pull_policy = Some(policy.clone()));
            }
        }
        if let Object::Job(job) = object
            && let Some(spec) = &mut job.spec
        {
            spec.suspend = Some(true);
            spec.backoff_limit.get_or_insert(request.spec.backoff_limit.into());
        }
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").field("backends", &self.backends.keys()).finish_non_exhaustive()
    }
}
