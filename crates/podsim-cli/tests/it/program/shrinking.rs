//! One controller, as a function and as a program, has its story shrunk alike.

use std::{env, fs, path::Path};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Api, Client, Config,
    api::ObjectMeta,
    config::{KubeConfigOptions, Kubeconfig},
};
use podsim::Sim;

const STORY: &str = "
version: 1
controllers: [leaky]
invariants: [{never: {object: secret/leak, absent: false}}]
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: first}}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: order}}
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: last}}
";

async fn leaky(client: Client) -> kube::Result<()> {
    if Api::<ConfigMap>::default_namespaced(client.clone()).get_opt("order").await?.is_some() {
        let metadata = ObjectMeta { name: Some("leak".into()), ..ObjectMeta::default() };
        let leak = Secret { metadata, ..Secret::default() };
        Api::default_namespaced(client).create(&Default::default(), &leak).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "the next test starts it as the program under test"]
async fn leaky_as_a_program() {
    // Only that test sets the variable, so no other kubeconfig is ever read.
    env::var_os("PODSIM").expect("podsim has started this");
    let file = Kubeconfig::read_from(env::var_os("KUBECONFIG").unwrap()).unwrap();
    let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
    leaky(config.unwrap().try_into().unwrap()).await.unwrap();
}

fn steps_of(file: &Path) -> serde_json::Value {
    let (_, mut story) = podsim_kube::yaml::objects(&fs::read(file).unwrap()).unwrap().remove(0);
    story["steps"].take()
}

#[test]
fn a_story_shrinks_alike_for_a_function_and_for_a_program() {
    let folder = tempfile::tempdir().unwrap();
    let story = folder.path().join("story.yaml");
    fs::write(&story, STORY).unwrap();
    let failure = Sim::new().try_run_scenario(&story, |it| it.controller("leaky", leaky));
    let for_the_function = steps_of(failure.unwrap_err().saved().unwrap());
    assert_eq!(for_the_function.as_array().unwrap().len(), 1);
    assert!(for_the_function.to_string().contains("order"), "{for_the_function}");

    let this = env::current_exe().unwrap();
    let program = ["--", this.to_str().unwrap(), "--ignored", "leaky_as_a_program"];
    let arguments = [&["story.yaml", "--seeds", "2"], &program[..]].concat();
    let (code, output) = super::run(folder.path(), &arguments);
    assert_eq!(code, Some(1), "{output}");
    let (_, replay) = output.split_once("of 3 steps; replay: podsim run ").expect(&output);
    assert_eq!(steps_of(replay.split(' ').next().unwrap().as_ref()), for_the_function);
}
