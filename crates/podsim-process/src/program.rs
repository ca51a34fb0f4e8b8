//! A command as the code under test.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    future::pending,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    sync::Arc,
};

use podsim_sim::{Actor, Connection, Pod, Running};

use crate::{AnyError, InReach, cleanup::Remains, confinement::Confinement, wall_clock};

/// Each of these sends a client to another cluster.
const OTHER_CLUSTERS: [&str; 3] =
    ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBERNETES_MASTER"];

pub(crate) type Environment = BTreeMap<OsString, OsString>;

/// A command line, as an [`Actor`].
#[derive(Clone)]
pub struct Program {
    /// The executable and its arguments.
    pub(crate) words: Vec<OsString>,
    pub(crate) folder: Option<PathBuf>,
    /// The variables that the command sets or removes.
    changes: Vec<(OsString, Option<OsString>)>,
    /// None unless it is ready for the wall clock.
    confinement: Option<Arc<Confinement>>,
}

impl Program {
    /// The executable, the arguments, the variables and the working directory of `command`, for
    /// runs on virtual time.
    pub fn new(command: &Command) -> Self {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let own = |(name, value): (&OsStr, Option<&OsStr>)| (name.into(), value.map(Into::into));
        Self {
            words: words.map(Into::into).collect(),
            folder: command.get_current_dir().map(Into::into),
            changes: command.get_envs().map(own).collect(),
            confinement: None,
        }
    }

    /// The same for runs on the wall clock, in which it has the real network.
    ///
    /// # Errors
    /// If the user's own kubeconfig cannot be hidden from the program, unless it `is_unconfined`.
    pub fn for_the_wall_clock(self, is_unconfined: bool) -> Result<Self, InReach> {
        let confinement = Confinement::for_this_machine(&self.words, is_unconfined)?;
        Ok(Self { confinement: Some(Arc::new(confinement)), ..self })
    }

    /// The variables of the program in this pod.
    pub(crate) fn environment(
        &self,
        pod: &Pod,
        kubeconfig: &Path,
    ) -> Result<Environment, AnyError> {
        let mut environment: Environment = env::vars_os().collect();
        let of_the_pod = [
            ("HOSTNAME", &*pod.name),
            ("POD_NAME", &pod.name),
            ("POD_NAMESPACE", pod.namespace()),
            // Python keeps what it prints to a pipe, and a crash would lose that.
            ("PYTHONUNBUFFERED", "1"),
        ];
        let settings = pod.settings.env.iter().map(|(name, value)| (&**name, &**value));
        let given = of_the_pod.into_iter().chain(settings);
        environment.extend(given.map(|(name, value)| (name.into(), value.into())));
        for (name, value) in self.changes.iter().cloned() {
            match value {
                Some(value) => environment.insert(name, value),
                None => environment.remove(&name),
            };
        }
        environment.retain(|name, _| !OTHER_CLUSTERS.iter().any(|it| it == name));
        environment.insert("KUBECONFIG".into(), kubeconfig.into());
        environment.insert("PODSIM_RUN_DIR".into(), pod.run_folder(Remains::new)?.into());
        Ok(environment)
    }

    async fn run(self, connection: Connection, pod: Pod) -> Result<ExitStatus, AnyError> {
        match &self.confinement {
            Some(confinement) => wall_clock::run(&self, confinement, connection, &pod).await,
            #[cfg(virtual_time)]
            None => crate::virtual_time::run(&self, connection, &pod).await,
            #[cfg(not(virtual_time))]
            None => {
                let way_out =
                    "run the test in a Linux container, or use `podsim run FILE -- COMMAND`";
                pod.cannot_run("that needs Linux on x86-64 or arm64", way_out);
                pending().await
            }
        }
    }
}

impl Actor for Program {
    fn start(&self, connection: Connection, pod: Pod) -> Running {
        // A crash drops this task, and with it the processes and their connections.
        let task = tokio::spawn(self.clone().run(connection, pod));
        let abort = task.abort_handle();
        let exit = async {
            match task.await {
                Ok(Ok(status)) if status.success() => Ok(()),
                Ok(Ok(status)) => Err(format!("it ended with {status}")),
                Ok(Err(cause)) => Err(cause.to_string()),
                // The task's panic has failed the run.
                Err(_) => pending().await,
            }
        };
        Running { exit: Box::pin(exit), kill: Box::new(move || abort.abort()) }
    }

    fn is_a_process(&self) -> bool {
        true
    }
}
