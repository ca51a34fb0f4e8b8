//! What k6 and ghz share: they have no master, and read their files under `/data`.

use k8s_openapi::api::core::v1::{Container, PodSpec};

use super::{checks, parts};
use crate::{FieldError, Object, Request, Spec, settings::Tool};

pub(super) const JOB: &str = "loadtest-job";

pub(super) fn transform(spec: &Spec, tool: &Tool) -> Result<Spec, FieldError> {
    checks::validate(spec)?;
    checks::fits("spec.testData", spec.test_data.len())?;
    Ok(Spec { master_config: spec.master_config.or(&tool.image), ..spec.clone() })
}

/// The test's file and its data, each in a ConfigMap.
pub(super) struct Files<'a> {
    request: &'a Request<'a>,
    files: Vec<File<'a>>,
}

struct File<'a> {
    config_map: &'a str,
    key: &'a str,
    content: &'a [u8],
}

impl<'a> Files<'a> {
    pub fn new(request: &'a Request<'a>, file_key: &'a str, data_key: &'a str) -> Self {
        let spec = request.spec;
        let mut files = vec![
            File { config_map: "loadtest-testfile", key: file_key, content: &spec.test_file },
            File { config_map: "loadtest-testdata", key: data_key, content: &spec.test_data },
        ];
        files.retain(|file| !file.content.is_empty());
        Self { request, files }
    }

    pub fn config_maps(&self) -> impl Iterator<Item = Object> {
        self.files.iter().map(|file| {
            parts::binary_file(parts::metadata(file.config_map, &[]), file.key, file.content).into()
        })
    }

    /// A pod that runs the tool with these files.
    pub fn pod(&self, name: &str, tool: &Tool, args: Vec<String>) -> PodSpec {
        let attach = |file: &File<'_>| {
            let volume = format!("{}-volume", file.config_map);
            (parts::config_volume(&volume, file.config_map), parts::data_mount(&volume, file.key))
        };
        let (volumes, mounts) = self.files.iter().map(attach).unzip();
        let container = Container {
            args: Some(args),
            env: parts::env(&[], self.request.report_url),
            volume_mounts: Some(mounts),
            ..parts::container(name, &self.request.spec.master_config, tool)
        };
        parts::pod(container, volumes)
    }
}
