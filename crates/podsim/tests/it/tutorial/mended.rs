//! The tutorial's controller once it is mended.

use podsim::{Fault, Verb};

use super::*;

async fn reconcile(backup: Arc<Backup>, client: Arc<Client>) -> kube::Result<Action> {
    let mut job = job_for(&backup);
    job.metadata.name = Some(backup.name_any());
    let jobs = Api::<Job>::default_namespaced((*client).clone());
    match jobs.create(&PostParams::default(), &job).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(Action::await_change()),
        created => created.map(|_| Action::await_change()),
    }
}

include!("shared.rs");

#[test]
fn a_backup_runs_once_whatever_happens() {
    Sim::new().faults(Faults::all()).seeds(30).run(one_backup);
}

#[test]
fn a_lost_answer_starts_no_second_job() {
    Sim::new().faults(Fault::lost_answer().verb(Verb::Create).kind("job").nth(1)).run(one_backup);
}

#[test]
fn the_scenario_holds() {
    Sim::new().seeds(20).run_scenario("tests/it/tutorial/backup.yaml", |cluster| {
        cluster.controller("backup", run);
    });
}
