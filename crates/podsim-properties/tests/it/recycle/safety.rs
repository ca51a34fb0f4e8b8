//! The properties of a history: each write and each request is judged as it comes.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsim_apiserver::{Change, ChangeKind, ResourceId};
use podsim_sim::EPOCH;

use super::{
    case::{BYSTANDER, Case, Recycling, Weather},
    ceiling::Ceiling,
    pacing::Pacing,
    play::{Milestones, Run},
    requests::{Request, What},
    seen::{Claim, Pod, Sandbox},
};
pub(super) use crate::support::{Verdict, ensure};

/// A record has whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);
/// The back-offs of a watch and of a pass, after the last fault.
const RECOVERY: Duration = Duration::from_secs(90);

/// The kubelet reports a process this long after it has started.
const NOTICE: Duration = Duration::from_millis(500);

/// How much there was to judge.
#[derive(Debug, Default)]
pub struct Tally {
    pub faults: usize,
    pub grants: usize,
    /// Grants of a pod that another sandbox has had.
    pub regrants: usize,
    pub execs: usize,
    /// Ready, idle pods that were deleted within a budget.
    pub paced_deletes: usize,
    /// Runs that were compared with their twin.
    pub twins: usize,
}

/// What is known of a pod, even after it has gone.
#[derive(Default)]
struct Past {
    was_fit_when_claimed: bool,
    was_granted: bool,
    was_deleted_by_the_pool: bool,
    /// The uid of the sandbox that has used it last, and until when.
    last_use: Option<(String, Duration)>,
    /// By the clock of the instance that began it.
    recycling_since: Option<Duration>,
    /// When each container was signalled in the present recycle, by the sender's clock.
    execs: BTreeMap<String, Vec<Duration>>,
    /// The ID under which each container ran when it was first signalled.
    signalled: BTreeMap<String, String>,
}

struct Judge<'a> {
    case: &'a Case,
    milestones: Option<&'a Milestones>,
    tally: &'a mut Tally,
    now: Duration,
    pods: BTreeMap<String, Pod>,
    pasts: BTreeMap<String, Past>,
    sandboxes: BTreeMap<String, Sandbox>,
    /// By a sandbox's uid.
    most_replicas: BTreeMap<String, usize>,
    /// By a sandbox's uid and a pod's name.
    given_back_at: BTreeMap<(String, String), Duration>,
    /// The uid of the sandbox that has used a pod or a container instance.
    used_by: BTreeMap<String, String>,
    /// That of the instance that asked last.
    skew: SignedDuration,
    pacing: Pacing,
    ceiling: Ceiling,
}

pub fn judge(case: &Case, run: &Run, tally: &mut Tally) -> Verdict {
    let mut judge = Judge {
        case,
        milestones: run.milestones.as_ref().ok(),
        tally,
        now: Duration::ZERO,
        pods: BTreeMap::new(),
        pasts: BTreeMap::new(),
        sandboxes: BTreeMap::new(),
        most_replicas: BTreeMap::new(),
        given_back_at: BTreeMap::new(),
        used_by: BTreeMap::new(),
        skew: SignedDuration::ZERO,
        pacing: Pacing::default(),
        ceiling: Ceiling::default(),
    };
    let mut requests: Vec<_> = run.requests.iter().collect();
    requests.sort_by_key(|it| it.revision);
    let mut requests = requests.into_iter().peekable();
    for change in &run.history {
        let revision = change.object.meta.resource_version;
        while let Some(request) = requests.next_if(|it| it.revision < revision) {
            judge.request(request)?;
        }
        judge.write(change).map_err(|why| format!("{why}, at {:?}", judge.now))?;
    }
    requests.try_for_each(|request| judge.request(request))
}

impl Judge<'_> {
    /// A create takes no precondition, so `poolMax` needs a single instance.
    fn is_alone(&self) -> bool {
        self.case.weather != Weather::Overlaps
    }

    /// A time as the controller's clock shows it. One instance leaves its times on a pod for the next,
    /// so those are all that it can go by.
    fn on_its_clock(&self, time: Duration) -> Duration {
        (EPOCH + time + self.skew).duration_since(Timestamp::UNIX_EPOCH).unsigned_abs()
    }

    fn is_in_use(&self, pod: &str) -> bool {
        self.sandboxes.values().flat_map(Sandbox::in_use).any(|name| name == pod)
    }

    fn write(&mut self, change: &Change) -> Verdict {
        let is_pod = change.object.resource == ResourceId::PODS;
        if !is_pod && change.object.resource.plural() != "batchsandboxes" {
            return Ok(());
        }
        self.now = change.at.duration_since(EPOCH).unsigned_abs();
        for sandbox in self.sandboxes.values() {
            for pod in sandbox.in_use() {
                self.pasts.get_mut(pod).unwrap().last_use = Some((sandbox.uid.clone(), self.now));
            }
        }
        let by_pool = podsim_sim::author(change).is_some();
        match is_pod {
            true => self.pod_write(change, by_pool)?,
            false => self.sandbox_write(change, by_pool)?,
        }
        self.nothing_serves_two_borrowers()
    }

    fn pod_write(&mut self, change: &Change, by_pool: bool) -> Verdict {
        let mut pod = Pod::of(&change.object);
        pod.is_live &= change.kind != ChangeKind::Deleted;
        let (name, now) = (pod.name.clone(), self.now);
        if change.kind == ChangeKind::Added {
            self.pasts.insert(name.clone(), Past::default());
            if self.is_alone() {
                let revision = change.object.meta.resource_version;
                self.ceiling.landed(&name, revision, &self.pods, self.case.capacity.pool_max)?;
            }
        } else if by_pool {
            let before = self.pods[&name].clone();
            ensure!(before.foreign_marks == pod.foreign_marks, "{name} lost an annotation");
            if before.is_live && !pod.is_live {
                self.deletion(&before)?;
            }
            let now = self.on_its_clock(now);
            let past = self.pasts.get_mut(&name).unwrap();
            match &pod.claim {
                None => (past.execs, past.signalled, past.recycling_since) = Default::default(),
                Some(claim) if claim.stage == "Lent" => {
                    past.was_fit_when_claimed = pod.is_live && pod.is_ready;
                }
                Some(_) => past.recycling_since = past.recycling_since.or(Some(now)),
            }
        } else if let Some((uid, until)) = &self.pasts[&name].last_use
            && now < *until + NOTICE
        {
            // These ran while the borrower had the pod, even if they are reported only now.
            for id in pod.instances.values() {
                self.used_by.entry(format!("container {id}")).or_insert_with(|| uid.clone());
            }
        }
        self.pacing.written(&pod);
        self.pods.insert(name, pod);
        Ok(())
    }

    fn deletion(&mut self, pod: &Pod) -> Verdict {
        let (name, case, now) = (&pod.name, self.case, self.on_its_clock(self.now));
        ensure!(!self.is_in_use(name), "the pool deleted {name} while it was in use");
        self.pasts.get_mut(name).unwrap().was_deleted_by_the_pool = true;
        if case.strategy != Recycling::Restart || pod.claim.is_none() || !pod.is_running {
            return Ok(());
        }
        let past = &self.pasts[name];
        let is_back = |(container, id): &(&String, &String)| {
            pod.instances.get(*container).is_some_and(|present| present != *id)
        };
        let are_all_back = past.signalled.iter().filter(is_back).count() == case.containers.len();
        ensure!(!are_all_back, "{name} was deleted although its containers had come back");
        let had_to_succeed = case.weather == Weather::Calm && case.restarts_in_time();
        ensure!(!had_to_succeed, "{name} was deleted although it restarts in time");
        let is_overdue = past.recycling_since.is_some_and(|it| it + case.restart_deadline() <= now);
        let is_recent = |exec: &Duration| *exec + case.retry_interval > now + ROUNDING;
        let is_early = past.execs.values().flatten().any(is_recent) && !is_overdue;
        ensure!(!is_early, "the last attempt on {name} got no time");
        Ok(())
    }

    fn sandbox_write(&mut self, change: &Change, by_pool: bool) -> Verdict {
        let mut sandbox = Sandbox::of(&change.object);
        let (name, uid) = (sandbox.name.clone(), sandbox.uid.clone());
        let before = self.sandboxes.remove(&name);
        if change.kind == ChangeKind::Deleted {
            let marks = before.map(|it| it.foreign_marks).unwrap_or_default();
            let was_guarded = marks.iter().any(|mark| !mark.contains('='));
            ensure!(!(by_pool && was_guarded), "{name} went despite another's finalizer");
            return Ok(());
        }
        let most = self.most_replicas.entry(uid.clone()).or_default();
        *most = sandbox.replicas.max(*most);
        ensure!(sandbox.granted.len() <= *most, "{name} got more pods than it asked for");
        if let Some(before) = before {
            if sandbox.is_malformed {
                sandbox.given_back.clone_from(&before.given_back);
            }
            let keeps_marks = before.foreign_marks == sandbox.foreign_marks;
            ensure!(keeps_marks || !by_pool, "{name} lost a finalizer or an annotation");
            lists_only_grow(&before, &sandbox)?;
            for pod in &sandbox.granted[before.granted.len()..] {
                self.grant(&sandbox, pod)?;
            }
            for pod in &sandbox.released[before.released.len()..] {
                self.release(&sandbox, pod)?;
            }
        }
        for pod in sandbox.held().filter(|pod| !sandbox.in_use().any(|it| it == *pod)) {
            self.given_back_at.entry((uid.clone(), pod.clone())).or_insert(self.now);
        }
        if sandbox.is_live && sandbox.granted.len() < sandbox.replicas {
            self.pacing.pass_over(sandbox.given_back.iter().chain(&sandbox.released));
        }
        self.sandboxes.insert(name, sandbox);
        Ok(())
    }

    fn grant(&mut self, to: &Sandbox, pod: &str) -> Verdict {
        let holder = self.sandboxes.values().find(|other| other.held().any(|it| it == pod));
        ensure!(holder.is_none(), "{pod} went to {} while {holder:?} held it", to.name);
        let past = self.pasts.get_mut(pod).ok_or(format!("{pod} was granted, and never was"))?;
        let is_fit = past.was_fit_when_claimed && !past.was_deleted_by_the_pool;
        ensure!(is_fit, "{pod} was granted, but was not Ready or had been deleted");
        self.tally.grants += 1;
        self.tally.regrants += usize::from(std::mem::replace(&mut past.was_granted, true));
        Ok(())
    }

    fn release(&self, from: &Sandbox, pod: &str) -> Verdict {
        let given_back = self.given_back_at.get(&(from.uid.clone(), pod.to_owned()));
        let given_back =
            *given_back.ok_or(format!("{pod} was released before it was given back"))?;
        let Some(milestones) = self.milestones else { return Ok(()) };
        let (since, slack) = match self.case.weather {
            Weather::Calm => (given_back, Duration::from_secs(2)),
            Weather::Faults | Weather::Overlaps => (given_back.max(milestones.peace), RECOVERY),
        };
        let work = match self.case.strategy {
            Recycling::Restart => self.case.restart_deadline(),
            Recycling::Noop | Recycling::Delete => Duration::ZERO,
        };
        ensure!(self.now <= since + work + slack, "{pod}, given back at {given_back:?}, was late");
        Ok(())
    }

    /// A borrower is taken to use every instance that runs while it has the pod.
    fn nothing_serves_two_borrowers(&mut self) -> Verdict {
        for sandbox in self.sandboxes.values() {
            for pod in sandbox.in_use().map(|name| &self.pods[name]).filter(|pod| pod.is_live) {
                let used: Vec<_> = match self.case.strategy {
                    Recycling::Noop => Vec::new(),
                    Recycling::Delete => vec![format!("pod {}", pod.uid)],
                    Recycling::Restart => (pod.instances.iter())
                        .filter(|(container, _)| *container != BYSTANDER)
                        .map(|(_, id)| format!("container {id}"))
                        .collect(),
                };
                for it in used {
                    let first = self.used_by.entry(it.clone()).or_insert(sandbox.uid.clone());
                    ensure!(*first == sandbox.uid, "a second borrower got {it} in {}", pod.name);
                }
            }
        }
        Ok(())
    }

    fn request(&mut self, Request { instance, skew, revision, at, what }: &Request) -> Verdict {
        self.skew = *skew;
        let verdict = match what {
            What::Exec { pod, container } => self.exec(pod, container, self.on_its_clock(*at)),
            What::ExecAnswered { pod } => self.is_spared_if_in_use(pod),
            What::PodsListed => {
                self.ceiling.listed(*instance, *revision);
                self.pacing.listed(*instance, self.case, self.pods.values());
                Ok(())
            }
            What::CreatePod(pod) => {
                self.ceiling.asked(*instance, pod);
                self.pacing.create(*instance)
            }
            What::DeletePod(pod) => {
                let counts = self.pacing.delete(*instance, pod);
                counts.map(|counts| self.tally.paced_deletes += usize::from(counts))
            }
            What::Event | What::OtherWrite => Ok(()),
        };
        verdict.map_err(|why| format!("{why}, at {at:?}"))
    }

    fn is_spared_if_in_use(&self, pod: &str) -> Verdict {
        ensure!(!self.is_in_use(pod), "{pod} was signalled while in use");
        Ok(())
    }

    fn exec(&mut self, pod: &String, container: &str, at: Duration) -> Verdict {
        ensure!(container != BYSTANDER, "a blacklisted container of {pod} was signalled");
        self.is_spared_if_in_use(pod)?;
        self.tally.execs += 1;
        let past = self.pasts.get_mut(pod).unwrap();
        let is_released = |claim: &Claim| {
            self.sandboxes.values().any(|it| claim.uid == it.uid && it.released.contains(pod))
        };
        let is_over =
            self.pods[pod].claim.as_ref().is_none_or(is_released) || past.was_deleted_by_the_pool;
        ensure!(!is_over, "{pod} was signalled after a final answer");
        if let Some(id) = self.pods[pod].instances.get(container) {
            past.signalled.entry(container.to_owned()).or_insert_with(|| id.clone());
        }
        let earlier = past.execs.entry(container.to_owned()).or_default();
        ensure!(earlier.len() < self.case.max_retries as usize, "too many attempts on {pod}");
        let is_due = |last: &Duration| *last + self.case.retry_interval <= at + ROUNDING;
        ensure!(earlier.last().is_none_or(is_due), "attempts on {pod} are too close");
        earlier.push(at);
        Ok(())
    }
}

fn lists_only_grow(before: &Sandbox, after: &Sandbox) -> Verdict {
    for (was, is) in [(&before.granted, &after.granted), (&before.released, &after.released)] {
        let is_distinct = is.iter().collect::<BTreeSet<_>>().len() == is.len();
        ensure!(is.starts_with(was) && is_distinct, "a list went from {was:?} to {is:?}");
    }
    let is_within = after.released.iter().all(|pod| after.granted.contains(pod));
    ensure!(is_within, "{} released a pod that it never had", after.name);
    Ok(())
}
