//! `--cycles`: the library runs against a simulated cluster made of the dump, on virtual time.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use k8s_openapi::api::core::v1::Pod;
use podsim_apiserver::{ApiServer, ResourceId};
use podsim_evict::{Descheduler, Outcome, Policy, Snapshot};
use podsim_kube::pod::{self, uid};
use podsim_kube::{Clock, Resources};
use serde::de::DeserializeOwned;

use super::findings::{
    Aftermath, Evicted, Findings, Load, NodeLoad, Pending, Replacement, Stays, Verdict,
};
use super::{Args, plan};
use crate::{outcome, restore, terminal};

pub fn run(args: &Args, cycles: u16, policy: Policy) -> outcome::Result<Findings> {
    let mut dump = restore::Dump::read(&args.from)?;
    let (ages_from, namespaces) =
        (dump.times.ages_for_a_policy(args.now), std::mem::take(&mut dump.namespaces));
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build()?.block_on(async {
        let server = dump.load(Clock::starting_at(ages_from.time), false)?;
        let mut before = snapshot(&server)?;
        // The others were made just now, and lack the real labels.
        before
            .namespaces
            .retain(|it| it.metadata.name.as_ref().is_some_and(|name| namespaces.contains(name)));
        plan(&policy, &mut before, ages_from)?;
        let cluster = restore::start(&server)?;
        let mut descheduler =
            Descheduler::new(kube::Client::new(server.clone(), "default"), policy)
                .without_journal();
        let mut findings = Findings::of_plan(Default::default(), ages_from);
        let mut owners = Owners::default();
        for cycle in 1..=cycles {
            owners.meet(&list(&server, &ResourceId::PODS)?);
            let report = descheduler.cycle(server.clock().now()).await?;
            findings.spared = report.spared.into_iter().map(Stays::from).collect();
            findings.notes = report.notes;
            server.clock().sleep(args.interval).await;
            cluster.flush();
            let mut newcomers = owners.newcomers(list(&server, &ResourceId::PODS)?);
            for attempt in report.attempts.into_iter().filter(|it| it.outcome == Outcome::Evicted) {
                let replacement = owners.replacement(&attempt.choice.uid, &mut newcomers);
                findings.evicted.push(Evicted { choice: attempt.choice, cycle, replacement });
            }
        }
        if let Some(overrun) = cluster.overrun() {
            return Err(overrun.to_string().into());
        }
        cluster.warnings().iter().for_each(|warning| terminal::warning(warning));
        warn_of_gaps(&server, &before, &findings.evicted);
        findings.aftermath =
            Some(aftermath(cycles, &findings.evicted, &before, &snapshot(&server)?));
        Ok(findings)
    })
}

fn list<K: DeserializeOwned>(server: &ApiServer, id: &ResourceId) -> serde_json::Result<Vec<K>> {
    server.list(id, None).iter().map(|object| object.decode()).collect()
}

fn snapshot(server: &ApiServer) -> serde_json::Result<Snapshot> {
    let mut snapshot = Snapshot::at(server.clock().now());
    snapshot.nodes = list(server, &ResourceId::NODES)?;
    snapshot.pods = list(server, &ResourceId::PODS)?;
    snapshot.budgets = list(server, &ResourceId::POD_DISRUPTION_BUDGETS)?;
    snapshot.claims = list(server, &ResourceId::PERSISTENT_VOLUME_CLAIMS)?;
    snapshot.volumes = list(server, &ResourceId::PERSISTENT_VOLUMES)?;
    snapshot.priority_classes = list(server, &ResourceId::PRIORITY_CLASSES)?;
    snapshot.namespaces = list(server, &ResourceId::NAMESPACES)?;
    Ok(snapshot)
}

fn owner(pod: &Pod) -> Option<String> {
    Some(pod.metadata.owner_references.as_ref()?.first()?.uid.clone())
}

/// The pods that have not been met, by the UID of their owner.
type Newcomers = BTreeMap<String, VecDeque<Pod>>;

/// The owner of each pod met so far, by UIDs.
#[derive(Default)]
struct Owners(BTreeMap<String, Option<String>>);

impl Owners {
    fn meet(&mut self, pods: &[Pod]) {
        self.0.extend(pods.iter().map(|pod| (uid(pod).to_owned(), owner(pod))));
    }

    fn newcomers(&self, pods: Vec<Pod>) -> Newcomers {
        let mut newcomers = Newcomers::new();
        for pod in pods.into_iter().filter(|pod| !self.0.contains_key(uid(pod))) {
            if let Some(owner) = owner(&pod) {
                newcomers.entry(owner).or_default().push_back(pod);
            }
        }
        newcomers
    }

    /// Takes from `newcomers` a pod of the same owner as the victim.
    fn replacement(&self, victim: &str, newcomers: &mut Newcomers) -> Option<Replacement> {
        let pod = newcomers.get_mut(self.0.get(victim)?.as_ref()?)?.pop_front()?;
        Some(Replacement {
            node: pod::node_name(&pod).map(str::to_owned),
            name: pod.metadata.name?,
        })
    }
}

/// Says what to add to a dump that cannot show what becomes of the victims.
fn warn_of_gaps(server: &ApiServer, before: &Snapshot, evicted: &[Evicted]) {
    let victims: BTreeSet<_> = evicted.iter().map(|it| it.choice.uid.as_str()).collect();
    let mut wanted = BTreeSet::new();
    for pod in before.pods.iter().filter(|pod| victims.contains(uid(pod))) {
        wanted.extend(pod.metadata.owner_references.iter().flatten().map(|it| it.kind.as_str()));
        let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        if volumes.any(|volume| volume.persistent_volume_claim.is_some()) {
            wanted.extend(["PersistentVolumeClaim", "PersistentVolume"]);
        }
    }
    for kind in wanted {
        match server.kinds().resolve(kind).cloned().filter(|resource| !resource.is_custom) {
            Some(resource) if !server.list(&resource.id, None).is_empty() => {}
            Some(resource) => terminal::warning(&format!(
                "some evicted pods are not replaced, as the dump has no {0}; add `{0}` to the `kubectl get`",
                resource.id.plural()
            )),
            None => {
                terminal::warning(&format!("no simulated controller replaces the pods of a {kind}"))
            }
        }
    }
}

fn aftermath(cycles: u16, evicted: &[Evicted], before: &Snapshot, after: &Snapshot) -> Aftermath {
    let dumped: BTreeSet<_> = before.pods.iter().map(uid).collect();
    let verdict = if evicted.last().is_none_or(|last| last.cycle < cycles) {
        Verdict::Settles
    } else if evicted.iter().all(|it| dumped.contains(it.choice.uid.as_str())) {
        Verdict::Undecided
    } else {
        Verdict::Churns
    };
    let later = loads(after);
    let node = |(name, before): (String, Load)| NodeLoad {
        after: later.get(&name).copied().unwrap_or_default(),
        name,
        before,
    };
    let unplaced =
        after.pods.iter().filter(|it| pod::node_name(it).is_none() && !pod::is_terminal(it));
    let pending = unplaced.map(|pod| Pending {
        namespace: pod.metadata.namespace.clone().unwrap_or_default(),
        name: pod.metadata.name.clone().unwrap_or_default(),
        because: (pod::condition(pod, "PodScheduled").and_then(|it| it.message.clone()))
            .unwrap_or_else(|| "no scheduler has taken it".to_owned()),
    });
    let nodes = loads(before).into_iter().map(node).collect();
    Aftermath { cycles, verdict, nodes, pending: pending.collect() }
}

fn loads(snapshot: &Snapshot) -> BTreeMap<String, Load> {
    let mut used = BTreeMap::<_, (Resources, usize)>::new();
    for pod in snapshot.pods.iter().filter(|it| pod::is_live(it)) {
        let (requests, count) = used.entry(pod::node_name(pod)).or_default();
        requests.add(&pod.spec.as_ref().map(pod::requests).unwrap_or_default());
        *count += 1;
    }
    let loads = snapshot.nodes.iter().map(|node| {
        let (requests, pods) = used.remove(&node.metadata.name.as_deref()).unwrap_or_default();
        let all =
            Resources::of(node.status.as_ref().and_then(|status| status.allocatable.as_ref()));
        let percent = |used: i64, all| used.saturating_mul(100).checked_div(all).unwrap_or(0);
        let load = Load {
            cpu_percent: percent(requests.get("cpu").millis(), all.get("cpu").millis()),
            memory_percent: percent(requests.get("memory").units(), all.get("memory").units()),
            pods,
        };
        (node.metadata.name.clone().unwrap_or_default(), load)
    });
    loads.collect()
}
