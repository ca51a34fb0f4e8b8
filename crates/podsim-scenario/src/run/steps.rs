//! Takes one step: finds the objects that it means, and does to each what it says.

use podsim_sim::{ControllerError, Intervention, Process};
use podsim_story::{TaintChange, Watches};
use serde_json::{Value, json};

use super::{Address, Refusal, Runner, STEP_WRITER, Stop, time};
use crate::expect::Scope;
use crate::{Action, Cascade, Deletion, KeyChanges, Kind, PatchType, Step, Subject, Wait, Which};

impl Runner<'_> {
    pub(super) async fn act(&mut self, step: &Step) -> Result<(), Stop> {
        let action = &step.action;
        match action {
            Action::Expect(expect) => return self.expect(expect).await,
            Action::Wait(Wait::For(duration)) => {
                return Ok(self.pass_until(self.after(*duration)).await?);
            }
            Action::Wait(Wait::Until { until: time }) => {
                return Ok(self.pass_until(time::after(self.start, *time)).await?);
            }
            // These need nothing of a component that a fault holds up.
            Action::Crash(_)
            | Action::Stop(_)
            | Action::Restart(_)
            | Action::Hold(_)
            | Action::Release(_) => {
                self.world.backend().hurry();
                self.catch_up().await?;
            }
            _ => self.catch_up_with_reactions().await?,
        }
        let result = match action {
            Action::Apply(manifests) => self.apply(manifests, step.server_side).await,
            Action::Drain { node, within } => {
                self.drain(node, within.unwrap_or(Action::DEFAULT_DRAIN_TIME)).await
            }
            Action::Exec { .. } => self.within_budget(self.request(action)).await,
            _ => self.request(action).await.map_err(Stop::from),
        };
        if !matches!(result, Err(Stop::Failed(_))) {
            self.feed.pull();
            self.advance_by(self.feed.len_through(STEP_WRITER))?;
        }
        result
    }

    /// The steps that are over as soon as they have their answer.
    async fn request(&self, action: &Action) -> Result<(), Refusal> {
        match action {
            Action::Patch { subject, patch } => {
                let (subresource, body) =
                    (patch.subresource.as_deref(), (patch.patch_type, &patch.body));
                self.each(subject, async |it| {
                    self.api.patch(it, subresource, "kubectl-patch", body).await
                })
                .await
            }
            Action::SetImage { subject, container, image } => {
                self.each(subject, async |it| self.set_image(it, container.as_deref(), image).await)
                    .await
            }
            Action::Label(labels) => self.change_keys(labels, "labels", "kubectl-label").await,
            Action::Annotate(notes) => {
                let mut notes = notes.clone();
                for text in notes.set.values_mut() {
                    for (variable, name) in &self.kept {
                        *text = text.replace(&format!("${{{variable}}}"), name);
                    }
                }
                self.change_keys(&notes, "annotations", "kubectl-annotate").await
            }
            Action::Scale { subject, replicas } => {
                self.merge(
                    subject,
                    Some("scale"),
                    "kubectl",
                    json!({"spec": {"replicas": replicas}}),
                )
                .await
            }
            Action::Undo { subject, to_revision } => {
                self.each(subject, async |it| self.undo(it, *to_revision).await).await
            }
            Action::Delete { subject, options } => {
                let options = delete_options(options);
                self.each(subject, async |it| self.api.delete(it, &options).await).await
            }
            Action::Evict(subject) => {
                self.each(subject, async |pod| self.api.evict(pod).await).await
            }
            Action::Exec { process, command } => {
                self.each(&process.subject, async |pod| {
                    match self.api.exec(pod, process.container.as_deref(), command).await? {
                        Some(failed) if !self.ignores_exit_codes => Err(Refusal::new(failed)),
                        _ => Ok(()),
                    }
                })
                .await
            }
            Action::Cordon(node) => self.cordon(node, true).await,
            Action::Uncordon(node) => self.cordon(node, false).await,
            Action::Taint { node, change: TaintChange::Add(taint) } => {
                self.taint(node, taint).await
            }
            Action::Taint { node, change: TaintChange::Remove(key) } => {
                self.untaint(node, key).await
            }
            _ => self.reach_past_the_api(action).await,
        }
    }

    async fn reach_past_the_api(&self, action: &Action) -> Result<(), Refusal> {
        let intervene = async |intervention: Intervention<'_>| {
            let done = self.world.backend().intervene(intervention).await;
            done.map_err(|error| Refusal::new(error.to_string()))
        };
        let refusal = |error: ControllerError| Refusal::new(error.to_string());
        let kind = |word: &Option<String>| {
            word.as_deref().map(|word| self.kind(word).map(|it| it.id.to_string())).transpose()
        };
        match action {
            Action::Kill(podsim_story::Process { subject, container }) => {
                self.each(subject, async |pod| {
                    intervene(Intervention::Kill(process(pod, container))).await
                })
                .await
            }
            Action::FailProbe { process: of, probe } | Action::PassProbe { process: of, probe } => {
                let (probe, passing) = (*probe, matches!(action, Action::PassProbe { .. }));
                let set = async |pod: &Address| {
                    intervene(Intervention::SetProbe {
                        process: process(pod, &of.container),
                        probe,
                        passing,
                    })
                    .await
                };
                self.each(&of.subject, set).await
            }
            Action::StopNode(node) => intervene(Intervention::StopNode(&self.name(node)?)).await,
            Action::StartNode(node) => intervene(Intervention::StartNode(&self.name(node)?)).await,
            Action::RemoveNode(node) => {
                intervene(Intervention::RemoveNode(&self.name(node)?)).await
            }
            Action::AddNode(nodes) => {
                for node in nodes {
                    intervene(Intervention::AddNode(node)).await?;
                }
                Ok(())
            }
            Action::Crash(controller) => self.world.crash(controller).map_err(refusal),
            Action::Stop(controller) => self.world.stop(controller).await.map_err(refusal),
            Action::Restart(controller) => self.world.restart(controller).map_err(refusal),
            Action::Hold(Watches { controller, kind: word }) => {
                self.world.hold(controller, kind(word)?.as_deref()).map_err(refusal)
            }
            Action::Release(Watches { controller, kind: word }) => {
                self.world.release(controller, kind(word)?.as_deref()).map_err(refusal)
            }
            _ => Err(Refusal::new(format!("the runner has no way to `{}`", action.verb()))),
        }
    }

    /// `field` is `labels` or `annotations`.
    async fn change_keys(
        &self,
        changes: &KeyChanges,
        field: &str,
        manager: &str,
    ) -> Result<(), Refusal> {
        let mut keys = json!(changes.set);
        changes.remove.iter().for_each(|key| keys[key] = Value::Null);
        self.merge(&changes.subject, None, manager, json!({"metadata": {field: keys}})).await
    }

    pub(super) async fn merge(
        &self,
        subject: &Subject,
        subresource: Option<&str>,
        manager: &str,
        patch: Value,
    ) -> Result<(), Refusal> {
        self.each(subject, async |it| {
            self.api.patch(it, subresource, manager, (PatchType::Merge, &patch)).await
        })
        .await
    }

    /// Acts on every object of a subject, and reports the first refusal.
    async fn each(
        &self,
        subject: &Subject,
        act: impl AsyncFn(&Address) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let mut outcome = Ok(());
        for (index, address) in self.addresses(subject)?.iter().enumerate() {
            match act(address).await {
                // What was done to one member of a set may have removed another.
                Err(refusal) if index > 0 && refusal.is_not_found() => {}
                result => outcome = outcome.and(result),
            }
        }
        outcome
    }

    /// The objects that a subject means now. There is at least one.
    pub(super) fn addresses(&self, subject: &Subject) -> Result<Vec<Address>, Refusal> {
        let subject = self.resolved(subject)?;
        let scope =
            Scope::new(&subject, self.kind(&subject.kind)?, &self.scenario.cluster.namespace);
        let limit = match &scope.which {
            Which::Selected { limit, .. } => *limit,
            Which::Named(name) => {
                let (name, namespace) = (name.clone(), scope.namespace.unwrap_or_default());
                return Ok(vec![Address { kind: scope.kind, namespace, name }]);
            }
        };
        let mut members = scope.members(&self.objects);
        if let Some(limit) = limit {
            members.retain(|object| !object.meta.is_terminating());
            members.truncate(limit);
        }
        if members.is_empty() {
            return Err(Refusal::with_code(404, format!("there is no {subject}")));
        }
        Ok(members.into_iter().map(|object| Address::of(&scope.kind, object)).collect())
    }

    pub(super) fn kind(&self, word: &str) -> Result<&Kind, Refusal> {
        let unknown = || {
            Refusal::with_code(404, format!("the cluster has no kind `{word}`"))
                .help(crate::kinds::advice(&self.kinds, word))
        };
        self.kinds.resolve(word).ok_or_else(unknown)
    }

    /// The subject with a kept name in place of `$NAME`.
    pub(super) fn resolved(&self, subject: &Subject) -> Result<Subject, Refusal> {
        Ok(match &subject.which {
            Which::Named(name) => {
                Subject { which: Which::Named(self.name(name)?), ..subject.clone() }
            }
            Which::Selected { .. } => subject.clone(),
        })
    }

    /// A name as it stands, or the one that is kept under it.
    pub(super) fn name(&self, name: &str) -> Result<String, Refusal> {
        let Some(variable) = name.strip_prefix('$') else { return Ok(name.to_owned()) };
        let why = if variable.ends_with(".node") {
            "the pod had no node when it was kept"
        } else {
            "no step has kept it"
        };
        self.kept
            .get(variable)
            .cloned()
            .ok_or_else(|| Refusal::new(format!("`{name}` has no value: {why}")))
    }
}

fn process<'a>(pod: &'a Address, container: &'a Option<String>) -> Process<'a> {
    Process { namespace: &pod.namespace, pod: &pod.name, container: container.as_deref() }
}

fn delete_options(&Deletion { grace_period, force, cascade }: &Deletion) -> Value {
    // As with kubectl, only force brings a grace period of zero.
    let seconds = match grace_period {
        Some(period) => {
            Some((period.as_secs() + u64::from(period.subsec_nanos() > 0)).max(u64::from(!force)))
        }
        None => force.then_some(0),
    };
    let policy = match cascade {
        Cascade::Background => "Background",
        Cascade::Foreground => "Foreground",
        Cascade::Orphan => "Orphan",
    };
    json!({"apiVersion": "v1", "kind": "DeleteOptions", "gracePeriodSeconds": seconds, "propagationPolicy": policy})
}
