//! Any JSON, as each type of patch to a Deployment. What is stored stays a Deployment, and a patch
//! that is refused changes nothing.
#![no_main]

use k8s_openapi::api::apps::v1::Deployment;
use podsim_apiserver::{Patch, ResourceId, three_way_patch};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(body) = serde_json::from_slice::<Value>(bytes) else { return };
    let web: Value = serde_json::from_str(include_str!("../seeds/patch/web.json")).unwrap();
    let (server, id) = (podsim_fuzz::server(), ResourceId::new("apps", "deployments"));
    let created = server.writer("first").create(&id, "default", web.clone()).poll_once().unwrap();
    let patches = [
        Patch::Json(body.clone()),
        Patch::Apply { config: body.clone(), force: true },
        Patch::Strategic(body.clone()),
        Patch::Merge(body.clone()),
    ];
    for patch in patches {
        let revision = server.revision();
        match server.writer("second").patch(&id, "default", "web", None, patch).poll_once() {
            Ok(stored) => drop(stored.decode::<Deployment>().expect("a Deployment")),
            Err(_) => assert_eq!(server.revision(), revision),
        }
    }
    let _ = three_way_patch("apps/v1", "Deployment", &web, &body, &created.value());
});
