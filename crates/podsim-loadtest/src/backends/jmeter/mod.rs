//! JMeter: a pod for each worker, with its share of the data, and a master that directs them.

mod packing;
mod remote;
mod rows;

use std::collections::BTreeMap;

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Container, ContainerPort, Pod, PodSpec, Secret, VolumeMount},
};

use self::{remote::RemoteData, rows::Rows};
use super::{
    checks::{self, Field},
    parts::{self, MASTER, WORKER},
};
use crate::{
    Backend, FieldError, Object, Request, Spec,
    settings::{Tool, Variables},
};

const PLAN: &str = "loadtest-testfile";
const SERVICE: &str = "loadtest-workers";
const PORTS: [(&str, i32); 2] = [("server", 1099), ("rmi", 50000)];
/// A worker without its data must not become ready. The message goes into the test's status.
const FAIL: &str = r#"fail() { echo "$1" | tee /dev/termination-log >&2; exit 1; }"#;

#[derive(Clone, Debug)]
pub(super) struct JMeter {
    master: Tool,
    worker: Tool,
    unpacking_image: String,
    rclone_image: String,
    pub job_annotations: BTreeMap<String, String>,
}

impl JMeter {
    pub fn read(variables: &mut Variables) -> Self {
        Self {
            master: variables.tool("JMETER_MASTER", "hellofresh/kangal-jmeter-master"),
            worker: variables.tool("JMETER_WORKER", "hellofresh/kangal-jmeter-worker"),
            unpacking_image: variables.word_or("JMETER_TESTDATA_DECOMPRESS_IMAGE", "alpine:latest"),
            rclone_image: variables
                .word_or("JMETER_WORKER_REMOTE_CUSTOM_DATA_IMAGE", "rclone/rclone:latest"),
            job_annotations: BTreeMap::new(),
        }
    }

    fn worker_pod(&self, spec: &Spec, secret: &Secret, data: &str) -> PodSpec {
        let port = |(_, container_port)| ContainerPort { container_port, ..Default::default() };
        let unpacked = parts::mount("testdata", "/testdata");
        let container = Container {
            ports: Some(PORTS.map(port).into()),
            env_from: parts::env_from(Some(secret)),
            volume_mounts: Some(vec![unpacked.clone()]),
            ..parts::container("loadtest-worker", &spec.worker_config, &self.worker)
        };
        let packed = parts::config_volume("testdatatmp", data);
        let mounts = vec![parts::mount("testdatatmp", "/testdatatmp"), unpacked];
        let unpack =
            script("convert-data-back-to-csv", &self.unpacking_image, packing::UNPACK, mounts);
        let volumes = vec![packed, parts::scratch_volume("testdata")];
        let pod = parts::pod(parts::always_pulled(container), volumes);
        parts::spread(PodSpec { init_containers: Some(vec![unpack]), ..pod })
    }

    fn master_job(&self, request: &Request<'_>) -> Job {
        let env = [("WORKER_SVC_NAME", SERVICE), ("USE_WORKERS", "true")];
        let container = Container {
            env: parts::env(&env, request.report_url),
            volume_mounts: Some(vec![parts::mount("tests", "/tests")]),
            ..parts::container("loadtest-master", &request.spec.master_config, &self.master)
        };
        let volumes = vec![parts::config_volume("tests", PLAN)];
        let mut metadata = parts::metadata("loadtest-master", &[MASTER]);
        metadata.annotations = Some(self.job_annotations.clone()).filter(|it| !it.is_empty());
        parts::job(metadata, 1, &[MASTER], parts::pod(parts::always_pulled(container), volumes))
    }
}

impl Backend for JMeter {
    fn type_(&self) -> &str {
        "JMeter"
    }

    fn transform(&self, spec: &Spec) -> Result<Spec, FieldError> {
        checks::validate(spec)?;
        checks::validate_env(spec)?;
        RemoteData::read(spec)?;
        Rows::read(spec)?;
        Ok(Spec {
            master_config: spec.master_config.or(&self.master.image),
            worker_config: spec.worker_config.or(&self.worker.image),
            test_data: packing::pack_once(&spec.test_data),
            ..spec.clone()
        })
    }

    fn warnings(&self, spec: &Spec) -> Vec<String> {
        use Field::{Csv, EnvVars, Master, TestData, Worker};
        let mut warnings = checks::warnings(spec, &[Master, Worker, TestData, Csv, EnvVars]);
        let idle = Rows::read(spec).map_or(0, |rows| workers(spec).saturating_sub(rows.len()));
        if idle > 0 && !spec.test_data.is_empty() {
            warnings.push(format!("spec.testData: it has no row for {idle} of the workers"));
        }
        warnings
    }

    fn objects(&self, request: &Request<'_>) -> Result<Vec<Object>, FieldError> {
        let spec = request.spec;
        let plan = parts::metadata(PLAN, &[("app", "hf-jmeter")]);
        let secret =
            parts::metadata("loadtest-env-vars", &[("secret-source", "env-vars-from-file")]);
        let secret = parts::secret(secret, request);
        let remote = RemoteData::read(spec)?;

        let plan = parts::text_file(plan, "testfile.jmx", &spec.test_file);
        let mut objects = vec![plan.into(), secret.clone().into()];
        objects.extend(remote.as_ref().map(|remote| Object::from(remote.claim())));
        for (index, chunk) in Rows::read(spec)?.split(workers(spec)).enumerate() {
            let (data, packed) = (format!("{PLAN}-{index:03}"), packing::pack(&chunk));
            checks::fits("spec.testData", packed.len())?;
            let mut pod = self.worker_pod(spec, &secret, &data);
            if remote.is_some() {
                RemoteData::attach(&mut pod, &self.rclone_image, &secret);
            }
            let metadata = parts::metadata(&format!("loadtest-worker-{index:03}"), &[WORKER]);
            objects.extend([
                parts::text_file(parts::metadata(&data, &[]), "testdata.csv.gz", &packed).into(),
                Object::from(Pod { metadata, spec: Some(pod), ..Pod::default() }),
            ]);
        }
        let service = parts::metadata(SERVICE, &[("app", "loadtest")]);
        objects.push(parts::headless_service(service, &[WORKER], &PORTS).into());
        objects.push(self.master_job(request).into());
        Ok(objects)
    }
}

fn workers(spec: &Spec) -> usize {
    usize::try_from(spec.distributed_pods).unwrap_or(0).max(1)
}

fn script(name: &str, image: &str, script: &str, mounts: Vec<VolumeMount>) -> Container {
    Container {
        name: name.to_owned(),
        image: Some(image.to_owned()),
        command: Some(parts::words(&["/bin/sh", "-c", &format!("{FAIL}\n{script}")])),
        volume_mounts: Some(mounts),
        ..Container::default()
    }
}
