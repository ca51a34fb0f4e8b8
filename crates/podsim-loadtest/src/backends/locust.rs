//! Locust: a master, and a Job of workers that find it through a Service.

use k8s_openapi::api::core::v1::Container;
use podsim_kube::{duration, names};

use super::{
    checks::{self, Field},
    parts::{self, MASTER, WORKER},
};
use crate::{
    Backend, FieldError, Image, Object, Request, Spec,
    error::check_name,
    settings::{Tool, Variables},
};

const KEY: &str = "locustfile.py";
const LOCUSTFILE: (&str, &str) = ("LOCUST_LOCUSTFILE", "/data/locustfile.py");
const PORT: i32 = 5557;

#[derive(Clone, Debug)]
pub(super) struct Locust {
    master: Tool,
    worker: Tool,
}

impl Locust {
    pub fn read(variables: &mut Variables) -> Self {
        let mut image = variables.image("LOCUST", "locustio/locust");
        image.image = variables.word_or("LOCUST_IMAGE", &image.image);
        let mut tool = |role| Tool { image: image.clone(), resources: variables.resources(role) };
        Self { master: tool("LOCUST_MASTER"), worker: tool("LOCUST_WORKER") }
    }
}

impl Backend for Locust {
    fn type_(&self) -> &str {
        "Locust"
    }

    fn transform(&self, spec: &Spec) -> Result<Spec, FieldError> {
        checks::validate(spec)?;
        checks::validate_env(spec)?;
        Ok(Spec {
            master_config: spec.master_config.or(&self.master.image),
            worker_config: spec.worker_config.or(&self.worker.image),
            ..spec.clone()
        })
    }

    fn warnings(&self, spec: &Spec) -> Vec<String> {
        use Field::{Duration, EnvVars, Master, TargetUrl, Worker};
        checks::warnings(spec, &[Master, Worker, EnvVars, TargetUrl, Duration])
    }

    fn objects(&self, request: &Request<'_>) -> Result<Vec<Object>, FieldError> {
        let spec = request.spec;
        let [file, master, worker] =
            ["testfile", "master", "worker"].map(|role| format!("{}-{role}", request.name));
        // A Service has the strictest rule for names.
        check_name("metadata.name", &master, names::dns_1035_label)?;
        let secret = parts::env_secret(request);
        let env_from = parts::env_from(secret.as_ref());
        let pod = |image: &Image, tool: &Tool, env| {
            let container = Container {
                env,
                env_from: env_from.clone(),
                volume_mounts: Some(vec![parts::data_mount("testfile", KEY)]),
                ..parts::always_pulled(parts::container("locust", image, tool))
            };
            parts::pod(container, vec![parts::config_volume("testfile", &file)])
        };

        let master_labels = [("name", master.as_str()), MASTER];
        let master_env = [
            ("LOCUST_HEADLESS", "true"),
            ("LOCUST_MODE_MASTER", "true"),
            ("LOCUST_EXPECT_WORKERS", &spec.distributed_pods.to_string()),
            LOCUSTFILE,
            ("LOCUST_CSV", "/tmp/report"),
            ("LOCUST_HOST", &spec.target_url),
            ("LOCUST_RUN_TIME", &duration::format_go(spec.duration)),
        ];
        let master_pod =
            pod(&spec.master_config, &self.master, parts::env(&master_env, request.report_url));
        let worker_env = [
            ("LOCUST_MODE_WORKER", "true"),
            LOCUSTFILE,
            ("LOCUST_MASTER_NODE_HOST", &master),
            ("LOCUST_MASTER_NODE_PORT", &PORT.to_string()),
        ];
        let worker_pod = pod(&spec.worker_config, &self.worker, parts::env(&worker_env, None));

        let own_app = |name: &str| parts::metadata(name, &[("app", name)]);
        let config_map = parts::binary_file(parts::metadata(&file, &[]), KEY, &spec.test_file);
        let mut objects = vec![config_map.into()];
        objects.extend(secret.map(Object::from));
        objects.extend([
            parts::job(parts::metadata(&master, &master_labels), 1, &master_labels, master_pod)
                .into(),
            parts::headless_service(own_app(&master), &master_labels, &[("server", PORT)]).into(),
            Object::from(parts::job(
                own_app(&worker),
                spec.distributed_pods,
                &[WORKER],
                worker_pod,
            )),
        ]);
        Ok(objects)
    }
}
