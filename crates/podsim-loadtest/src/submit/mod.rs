//! The rules by which a test is let in.

mod names;

use std::collections::{BTreeMap, BTreeSet};

use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams, PostParams},
};
use podsim_kube::names::{label_value, qualified_name};
use sha1::{Digest, Sha1};

use crate::{
    FieldError, LoadTest, Registry, Spec, Status, controller::this_one, error::check_name,
    model::read_part,
};

const HASH_LABEL: &str = "test-file-hash";

/// A request for a new test. The client needs to get, list, create and delete `loadtests`.
///
/// Nothing is deleted until the new test has passed every rule and the server's dry run. The rules
/// rest on a list, so submissions at the same moment do not see each other: make them in turn.
#[derive(Clone, Debug)]
#[must_use = "nothing happens before `submit`"]
pub struct Submission {
    spec: Spec,
    limit: usize,
}

/// Why a test was not created.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SubmitError {
    /// The spec is wrong.
    #[error(transparent)]
    Invalid(#[from] FieldError),
    /// These tests have the same file, and the spec does not say `overwrite`.
    #[error("{} has the same test file; delete it, or set overwrite", .0.join(", "))]
    Duplicate(Vec<String>),
    /// This many tests have yet to end.
    #[error("{0} tests have yet to end, which is the limit")]
    TooMany(usize),
    /// A request failed. If it was to create the test, the test may exist.
    #[error("could not {step}")]
    Request {
        /// What it was for.
        step: &'static str,
        /// Why.
        source: Box<kube::Error>,
    },
}

fn failed_to(step: &'static str) -> impl Fn(kube::Error) -> SubmitError {
    move |error| SubmitError::Request { step, source: Box::new(error) }
}

impl Submission {
    /// A submission with a limit of 10.
    pub fn new(spec: Spec) -> Self {
        Self { spec, limit: 10 }
    }

    /// Refuses the test if this many others are not in a final phase.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Transforms the spec, and creates a test with a name such as `loadtest-brisk-otter`.
    ///
    /// Returns it as it is stored, and with [`Status::warnings`] on the spec as it was given.
    pub async fn submit(
        self,
        client: Client,
        registry: &Registry,
    ) -> Result<LoadTest, SubmitError> {
        let backend = registry.get(&self.spec.type_)?;
        let spec = Spec { overwrite: false, ..backend.transform(&self.spec)? };
        let labels = labels(&spec)?;

        let raw = LoadTest::raw_api(client.clone());
        let all =
            raw.list(&ListParams::default()).await.map_err(failed_to("list the tests"))?.items;
        let taken: BTreeSet<_> = all.iter().map(ResourceExt::name_any).collect();
        let mut test = LoadTest::new(names::free_name(|name| taken.contains(name)), spec);
        test.metadata.labels = Some(labels);
        registry.objects(&test)?;
        let replaced = self.admit(&test, &all)?;

        let tests = Api::<LoadTest>::all(client);
        if !replaced.is_empty() {
            let dry_run = PostParams { dry_run: true, ..PostParams::default() };
            tests.create(&dry_run, &test).await.map_err(failed_to("try the test out"))?;
        }
        for old in replaced {
            match raw.delete(&old.name_any(), &this_one(old)).await {
                Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {}
                answer => drop(answer.map_err(failed_to("delete the test to overwrite"))?),
            }
        }
        let mut created = create(&tests, &test).await.map_err(failed_to("create the test"))?;
        created.status.warnings = backend.warnings(&self.spec);
        Ok(created)
    }

    /// Returns the tests to overwrite.
    fn admit<'a>(
        &self,
        test: &LoadTest,
        all: &'a [DynamicObject],
    ) -> Result<Vec<&'a DynamicObject>, SubmitError> {
        let live = all.iter().filter(|it| it.metadata.deletion_timestamp.is_none());
        let hash = test.labels().get(HASH_LABEL);
        let (same, others): (Vec<_>, Vec<_>) =
            live.partition(|it| it.labels().get(HASH_LABEL) == hash);
        if !(same.is_empty() || self.spec.overwrite) {
            return Err(SubmitError::Duplicate(same.iter().map(|it| it.name_any()).collect()));
        }
        let is_over =
            |it: &DynamicObject| read_part(it, "status").is_ok_and(|it: Status| it.is_final());
        match others.into_iter().filter(|it| !is_over(it)).count() {
            active if active >= self.limit => Err(SubmitError::TooMany(active)),
            _ => Ok(same),
        }
    }
}

fn labels(spec: &Spec) -> Result<BTreeMap<String, String>, FieldError> {
    let hash = Sha1::digest(&spec.test_file).iter().map(|byte| format!("{byte:02x}")).collect();
    let mut labels = BTreeMap::from([(HASH_LABEL.to_owned(), hash)]);
    for (key, value) in &spec.tags {
        let (field, label) = (format!("spec.tags.{key}"), format!("test-tag-{key}"));
        check_name(&field, &label, qualified_name)?;
        check_name(&field, value, label_value)?;
        labels.insert(label, value.clone());
    }
    Ok(labels)
}

/// A client sends a request again if its answer timed out, and then meets its own test.
async fn create(tests: &Api<LoadTest>, test: &LoadTest) -> kube::Result<LoadTest> {
    match tests.create(&PostParams::default(), test).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => {
            let found = tests.get(&test.name_any()).await?;
            if found.spec == test.spec { Ok(found) } else { Err(kube::Error::Api(status)) }
        }
        answer => answer,
    }
}
