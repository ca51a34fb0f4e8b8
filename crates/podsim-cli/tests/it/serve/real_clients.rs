//! Kubernetes' own programs against `podsim serve`, with no flags but the usual ones.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::{Command, Output, Stdio},
};

use crate::server::{Process, Server};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
";

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget, shortNames: [wd]}
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns: [{name: Size, type: integer, jsonPath: .spec.size}]
    schema:
      openAPIV3Schema:
        type: object
        properties: {spec: {type: object, properties: {size: {type: integer, default: 7}}}}
";

const POD_WITH_A_DEVICE: &str = "
{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}, spec: {}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: cards}
spec: {driver: gpu.example.com, nodeName: node-2, pool: {name: cards, resourceSliceCount: 1}, devices: [{name: a}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: one-gpu}
spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: train}
spec:
  resourceClaims: [{name: gpu, resourceClaimTemplateName: one-gpu}]
  containers: [{name: train, image: 'train:1'}]
";

/// A server of a scenario with these settings.
fn serving(settings: &str) -> Server {
    let folder = tempfile::tempdir().unwrap();
    let scenario = folder.path().join("scenario.yaml");
    fs::write(&scenario, format!("version: 1\n{settings}\nsteps: [{{wait: 1s}}]")).unwrap();
    Server::start(&["--scenario", scenario.to_str().unwrap()])
}

impl Server {
    fn start_program(&self, name: &str) -> Process {
        let mut program = Command::new(name);
        program
            .arg("--kubeconfig")
            .arg(&self.kubeconfig)
            .args(["--leader-elect", "--secure-port=0"]);
        Process(program.stderr(Stdio::null()).spawn().expect("the program is on the PATH"))
    }

    fn kubectl_command(&self, line: &str) -> Command {
        let mut command = Command::new("kubectl");
        command
            .args(line.split(' '))
            .env("KUBECONFIG", &self.kubeconfig)
            .env("HOME", self.folder.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn try_kubectl(&self, line: &str, input: &str) -> Output {
        let mut child = self.kubectl_command(line).spawn().expect("kubectl is on the PATH");
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    }

    /// Runs kubectl, which must succeed and print `expected`.
    #[track_caller]
    fn kubectl_with(&self, line: &str, input: &str, expected: &str) {
        let output = self.try_kubectl(line, input);
        let (out, err) =
            (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        let words = out.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(output.status.success() && words.contains(expected), "kubectl {line}\n{out}{err}");
    }

    #[track_caller]
    fn kubectl(&self, line: &str, expected: &str) {
        self.kubectl_with(line, "", expected);
    }
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_creates_applies_and_changes_objects() {
    let server = Server::start(&["--bare"]);
    server.kubectl("api-resources", "deployments deploy apps/v1 true Deployment");
    server.kubectl("create namespace shop", "namespace/shop created");
    server.kubectl("create configmap settings --from-literal=mode=fast", "created");
    server.kubectl("create secret generic key --from-literal=word=open", "created");
    server.kubectl("get secret key -o jsonpath={.data.word}", "b3Blbg==");
    server.kubectl("label configmap settings tier=front", "labeled");
    server.kubectl(r#"patch configmap settings -p {"data":{"mode":"slow"}}"#, "patched");
    server.kubectl("get configmap -l tier=front -o jsonpath={.items[0].data.mode}", "slow");

    let larger = WEB.replace("replicas: 2", "replicas: 3");
    server.kubectl_with("apply -f -", WEB, "deployment.apps/web created");
    server.kubectl_with("apply -f -", WEB, "deployment.apps/web unchanged");
    let difference = server.try_kubectl("diff -f -", &larger);
    assert!(
        String::from_utf8_lossy(&difference.stdout).contains("+  replicas: 3"),
        "{difference:?}"
    );
    server.kubectl_with("apply --server-side -f -", &larger, "serverside-applied");
    server.kubectl("get deploy", "web 0/3");
    server.kubectl("describe deploy web", "Replicas: 3 desired");
    let misspelt = server.try_kubectl("apply -f -", &WEB.replace("replicas", "replica"));
    assert!(
        String::from_utf8_lossy(&misspelt.stderr).contains(r#"unknown field "spec.replica""#),
        "{misspelt:?}"
    );
    server.kubectl("delete deploy web", "deleted");

    server.kubectl_with("create -f -", WIDGETS, "created");
    server.kubectl("wait --for=condition=established crd/widgets.example.com", "condition met");
    server.kubectl_with(
        "apply -f -",
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {}}",
        "created",
    );
    server.kubectl("get wd", "NAME SIZE a 7");
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_runs_watches_and_enters_a_pod() {
    let server = Server::start(&["--speed", "20"]);
    server.kubectl("run shell --image=shell:1 --restart=Never", "pod/shell created");
    server.kubectl("wait --for=condition=ready pod/shell", "condition met");
    server.kubectl("describe pod shell", "Started container shell");
    server.kubectl("describe node node-1", "default shell");
    server.kubectl("logs shell", "");

    let mut watch = Process(server.kubectl_command("get pods -w --no-headers").spawn().unwrap());
    let mut rows = BufReader::new(watch.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(rows.next().unwrap().contains("Running"));
    server.kubectl("exec shell -- kill 1", "");
    assert!(rows.next().unwrap().contains("Completed"));
    server.kubectl("delete pod shell", "deleted");
}

/// A server with the running pod `db`, in which `status` prints to both streams and fails.
fn serving_a_command() -> Server {
    let rule =
        r#"{command: status *, stdout: "replica\n", stderr: "behind\n", exitCode: 3, takes: 10ms}"#;
    let server = serving(&format!("behaviors: [{{exec: {rule}}}]"));
    server.kubectl("run db --image=db:1", "created");
    server.kubectl("wait --for=condition=ready pod/db", "condition met");
    server
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_gets_a_commands_output_and_exit_code() {
    let output = serving_a_command().try_kubectl("exec -i db -- status --all", "unread");
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(3), &b"replica\n"[..]));
    assert_eq!(output.stderr, b"behind\ncommand terminated with exit code 3\n");
}

#[test]
#[ignore = "needs kubectl, and python3 with the package kubernetes"]
fn python_gets_a_commands_output_and_exit_code() {
    let script = "
from kubernetes import client, config, stream
config.load_kube_config()
run = stream.stream(client.CoreV1Api().connect_get_namespaced_pod_exec, 'db', 'default',
    command=['status', '--all'], stdout=True, stderr=True, _preload_content=False)
run.run_forever()
print([run.read_stdout(), run.read_stderr(), run.returncode])";
    let server = serving_a_command();
    let mut python = Command::new("python3");
    let output =
        python.args(["-c", script]).env("KUBECONFIG", &server.kubeconfig).output().unwrap();
    assert_eq!(output.stdout, b"['replica\\n', 'behind\\n', 3]\n", "{output:?}");
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_rolls_out_scales_drains_and_awaits_a_job() {
    let server = Server::start(&["--speed", "20", "--nodes", "2"]);
    let settled =
        || server.kubectl("rollout status deploy/web --timeout=60s", "successfully rolled out");
    server.kubectl("create deployment web --image=web:1 --replicas=2", "created");
    settled();
    server.kubectl("set image deploy/web web=web:2", "image updated");
    settled();
    server.kubectl("rollout undo deploy/web", "rolled back");
    settled();
    server.kubectl("get deploy web -o jsonpath={..image}", "web:1");
    server.kubectl("scale deploy/web --replicas=4", "scaled");
    settled();
    server.kubectl("drain node-1 --timeout=60s", "node/node-1 drained");
    settled();
    server.kubectl("get pods -o jsonpath={..nodeName}", "node-2 node-2 node-2 node-2");
    server.kubectl("create job once --image=task:1", "created");
    server.kubectl("wait --for=condition=complete job/once", "condition met");
}

#[test]
#[ignore = "needs kubectl, kube-scheduler and kube-controller-manager"]
fn the_real_scheduler_binds_a_pod_to_the_node_with_its_device() {
    let server = serving("nodes: {name: node, count: 3}\ndisable: [scheduler]");
    let _programs =
        ["kube-scheduler", "kube-controller-manager"].map(|name| server.start_program(name));
    server.kubectl_with("apply -f -", POD_WITH_A_DEVICE, "pod/train created");
    server.kubectl("wait --for=condition=ready pod/train --timeout=120s", "condition met");
    server.kubectl("get pod train -o jsonpath={.spec.nodeName}", "node-2");
    server.kubectl("get resourceclaims", "allocated,reserved");
}

#[test]
#[ignore = "needs kubectl and kube-controller-manager"]
fn the_real_controller_manager_turns_a_deployment_into_pods() {
    let server = Server::start(&["--bare"]);
    let _manager = server.start_program("kube-controller-manager");
    server.kubectl_with("apply -f -", WEB, "created");
    server.kubectl(
        "wait --for=jsonpath={.status.replicas}=2 deploy/web --timeout=120s",
        "condition met",
    );
    server.kubectl(
        "get pods -l app=web -o jsonpath={..ownerReferences[0].kind}",
        "ReplicaSet ReplicaSet",
    );
    server.kubectl("get lease -n kube-system -o name", "kube-controller-manager");
}
