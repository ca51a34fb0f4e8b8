//! Generated clusters, and what befalls them.

use std::time::Duration;

use podsim::{FaultKind, Faults};
use proptest::{bool::weighted, collection::vec, option, prelude::*, sample::select};

use super::pure::{Slip, any_slip};
use super::rules::{Rule, Rules, any_rule, any_rules};

#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    pub machines: Vec<Machine>,
    pub apps: Vec<App>,
    pub rules: Rules,
    pub mode: Mode,
    pub interval: Duration,
    pub journal: Journal,
    pub client_retries: bool,
    pub weather: Weather,
    pub sink: Sink,
    /// What befalls the nth eviction, whatever the weather.
    pub mishap: Option<(usize, Mishap)>,
    /// What happens after each of the first cycles.
    pub upsets: Vec<Option<Upset>>,
    pub slip: Slip,
}

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub zone: usize,
    pub cpus: i64,
    pub taint: Option<Effect>,
    /// Whether it loses the label that some pods require, once they run.
    pub loses_disk: bool,
    pub is_fast: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
}

#[derive(Clone, Debug)]
pub struct App {
    pub owner: Owner,
    pub namespace: &'static str,
    pub millicores: i64,
    pub wish: Wish,
    pub mark: Mark,
    /// Whether its pods take several cycles to terminate.
    pub is_slow: bool,
    pub max_unavailable: Option<u32>,
    /// Its first pods, which no scheduler has placed.
    pub replicas: Vec<Replica>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    ReplicaSet,
    StatefulSet,
    Nobody,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Host,
    Zone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    pub key: Key,
    pub max_skew: usize,
    pub is_hard: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    None,
    Apart(Key),
    /// No host with a pod of the first app.
    AvoidsFirst,
    /// A zone with a pod of the first app.
    SeeksFirst,
    Spread(Spread),
    /// A hard constraint on zones, and a soft one on hosts.
    SpreadTwice,
    /// Soft constraints on both.
    SpreadSoftly,
    NeedsDisk,
    PrefersFast,
    HostPort,
    VolumeIn(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    None,
    Scratch,
    /// It has local storage, and the `evict` annotation.
    Invites,
    Reluctant,
    /// It is static, and has the `evict` annotation.
    Static,
    Tolerant,
    /// A webhook refuses its evictions.
    Vetoed,
    /// A webhook hands its evictions to another controller.
    Mover(Move),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    TakesMinutes(u64),
    IsGivenUp,
    NeverStarts,
}

#[derive(Clone, Copy, Debug)]
pub struct Replica {
    pub machine: usize,
    pub class: Option<&'static str>,
    pub ailment: Option<Ailment>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ailment {
    Flaky,
    Fails,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Real,
    /// A dry run comes just before the first cycle.
    Rehearsed,
    Dry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Journal {
    /// Other instances' evictions count for five minutes.
    Default,
    /// All evictions count for this many intervals.
    Shared(u32),
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weather {
    Calm,
    /// Requests fail, and the descheduler crashes or runs twice.
    Faults,
    /// Pods and nodes die too.
    Deaths,
}

/// What becomes of Events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    Works,
    Fails,
    Hangs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// Someone else deletes the pod just before the request arrives.
    Deletion,
    ForcedDeletion,
    LostAnswer,
}

/// A situation that chance alone would seldom set up.
#[derive(Clone, Copy, Debug)]
enum Plot {
    Successor,
    LostAnswer,
    MoveAcrossRestart(Move),
    JournalAcrossRestart,
    ShortOfRoom,
}

/// A number picks one of the machines or pods that there are.
#[derive(Clone, Copy, Debug)]
pub enum Upset {
    Taint(usize),
    Cordon(usize),
    DeletePod(usize),
    Restart,
}

impl Case {
    pub fn faults(&self) -> Faults {
        match self.weather {
            Weather::Calm => Faults::none(),
            Weather::Faults => {
                Faults::all().without(FaultKind::KillPod).without(FaultKind::KillNode)
            }
            Weather::Deaths => Faults::all(),
        }
    }

    /// A shared one is a little less than its intervals, so that a cycle just that much later has
    /// fresh limits.
    pub fn window(&self) -> Option<Duration> {
        match self.journal {
            Journal::Default => Some(Duration::from_mins(5)),
            Journal::Shared(intervals) => Some(self.interval * intervals - Duration::from_secs(1)),
            Journal::Off => None,
        }
    }
}

impl App {
    pub fn spreads(&self) -> Vec<Spread> {
        let over = |key, is_hard| Spread { key, max_skew: 1, is_hard };
        match self.wish {
            Wish::Spread(spread) => vec![spread],
            Wish::SpreadTwice => vec![over(Key::Zone, true), over(Key::Host, false)],
            Wish::SpreadSoftly => vec![over(Key::Zone, false), over(Key::Host, false)],
            _ => Vec::new(),
        }
    }
}

pub fn any_case() -> impl Strategy<Value = Case> {
    use {Move::*, Plot::*};
    let plot = prop_oneof![
        4 => select(&[Successor, LostAnswer, JournalAcrossRestart, ShortOfRoom][..]),
        1 => select(&[TakesMinutes(12), TakesMinutes(2), NeverStarts][..]).prop_map(MoveAcrossRestart),
    ];
    let cases = (any_rule().prop_flat_map(case_for), weighted(0.7), option::weighted(0.4, plot));
    cases.prop_map(|(mut case, is_provoked, plot)| {
        if is_provoked || plot.is_some() {
            case.provoke();
        }
        plot.into_iter().for_each(|plot| case.stage(plot));
        // More cycles during a long move would show nothing new.
        if case.apps.iter().any(|app| app.mark == Mark::Mover(TakesMinutes(12))) {
            case.interval = Duration::from_mins(4);
        }
        case
    })
}

fn case_for(rule: Rule) -> impl Strategy<Value = Case> {
    let apps = (any_app(wish_for(rule)), vec(any_app(any_wish()), 0..=2));
    let running = (
        prop_oneof![5 => Just(Mode::Real), 6 => Just(Mode::Rehearsed), 1 => Just(Mode::Dry)],
        select(&[60, 240][..]).prop_map(Duration::from_secs),
        prop_oneof![
            5 => Just(Journal::Default),
            3 => (1..=2u32).prop_map(Journal::Shared),
            2 => Just(Journal::Off),
        ],
        weighted(0.3),
    );
    let upset = prop_oneof![
        (0..4usize).prop_map(Upset::Taint),
        (0..4usize).prop_map(Upset::Cordon),
        (0..12usize).prop_map(Upset::DeletePod),
        Just(Upset::Restart),
    ];
    let mishap = select(&[Mishap::Deletion, Mishap::ForcedDeletion, Mishap::LostAnswer][..]);
    let trouble = (
        prop_oneof![2 => Just(Weather::Calm), 7 => Just(Weather::Faults), 1 => Just(Weather::Deaths)],
        prop_oneof![4 => Just(Sink::Works), 1 => Just(Sink::Fails), 1 => Just(Sink::Hangs)],
        option::weighted(0.15, (0..3usize, mishap)),
        vec(option::weighted(0.4, upset), 2),
    );
    let parts = (
        any::<u64>(),
        vec(any_machine(), 2..=4),
        apps,
        any_rules(rule),
        running,
        trouble,
        any_slip(),
    );
    parts.prop_map(|(seed, machines, (first, others), rules, running, trouble, slip)| {
        let apps = [vec![first], others].concat();
        let (mode, interval, journal, client_retries) = running;
        let (weather, sink, mishap, upsets) = trouble;
        Case {
            seed,
            machines,
            apps,
            rules,
            mode,
            interval,
            journal,
            client_retries,
            weather,
            sink,
            mishap,
            upsets,
            slip,
        }
    })
}

impl Case {
    /// Gives the policy's first rule something to do: three pods of the first app are on the first
    /// machine, and the second could take some.
    fn provoke(&mut self) {
        let ([from, to, ..], first) = (&mut self.machines[..], &mut self.apps[0]) else { return };
        *to = Machine {
            zone: (from.zone + 1) % 3,
            cpus: 4,
            taint: None,
            loses_disk: false,
            is_fast: true,
        };
        let plain = Replica { machine: 0, class: None, ailment: None };
        first.replicas.resize(first.replicas.len().max(3), plain);
        first.replicas[..3].iter_mut().for_each(|replica| replica.machine = 0);
        if first.owner == Owner::Nobody {
            first.owner = Owner::ReplicaSet;
        }
        match self.rules.profiles[0].rules[0] {
            Rule::Taints { soft_too: true } => from.taint = Some(Effect::PreferNoSchedule),
            Rule::Taints { .. } => from.taint = Some(Effect::NoSchedule),
            Rule::Affinity => (from.loses_disk, from.is_fast) = (true, false),
            Rule::Restarts => first.replicas[0].ailment = Some(Ailment::Flaky),
            Rule::Failed => first.replicas[0].ailment = Some(Ailment::Fails),
            Rule::Relieve { .. } => (from.cpus, first.millicores) = (2, 500),
            Rule::Pack => {
                (from.cpus, to.cpus, first.millicores) = (8, 2, 250);
                first.replicas.truncate(2);
                first.replicas.extend([Replica { machine: 1, ..plain }; 3]);
            }
            _ => {}
        }
    }

    fn stage(&mut self, plot: Plot) {
        let (first, limits) = (&mut self.apps[0], &mut self.rules.limits);
        first.mark = Mark::None;
        match plot {
            Plot::Successor => {
                (first.owner, self.mishap) =
                    (Owner::StatefulSet, Some((0, Mishap::ForcedDeletion)));
            }
            Plot::LostAnswer => (limits[0], self.mishap) = (Some(1), Some((0, Mishap::LostAnswer))),
            Plot::MoveAcrossRestart(course) => {
                (first.mark, limits[0]) = (Mark::Mover(course), Some(1));
                (self.interval, self.upsets[0]) = (Duration::from_mins(4), Some(Upset::Restart));
            }
            Plot::JournalAcrossRestart => {
                (limits[0], self.upsets[0]) = (Some(1), Some(Upset::Restart));
                if self.journal == Journal::Off {
                    self.journal = Journal::Default;
                }
            }
            Plot::ShortOfRoom => {
                (*limits, first.millicores, self.machines[1].cpus) = ([None; 3], 1000, 2);
                self.rules.profiles.iter_mut().for_each(|profile| profile.guards.node_fit = true);
            }
        }
    }
}

fn any_machine() -> impl Strategy<Value = Machine> {
    let taint = option::weighted(0.15, select(&[Effect::NoSchedule, Effect::PreferNoSchedule][..]));
    (0..3usize, select(&[2, 4][..]), taint, weighted(0.2), any::<bool>()).prop_map(
        |(zone, cpus, taint, loses_disk, is_fast)| Machine {
            zone,
            cpus,
            taint,
            loses_disk,
            is_fast,
        },
    )
}

fn any_key() -> impl Strategy<Value = Key> {
    select(&[Key::Host, Key::Zone][..])
}

fn any_spread() -> impl Strategy<Value = Wish> {
    let one = (any_key(), select(&[1, 1, 2][..]), any::<bool>())
        .prop_map(|(key, max_skew, is_hard)| Wish::Spread(Spread { key, max_skew, is_hard }));
    prop_oneof![3 => one, 1 => Just(Wish::SpreadTwice), 1 => Just(Wish::SpreadSoftly)]
}

fn any_wish() -> BoxedStrategy<Wish> {
    use Wish::*;
    prop_oneof![
        5 => Just(None),
        1 => any_key().prop_map(Apart),
        2 => any_spread(),
        4 => select(&[AvoidsFirst, SeeksFirst, NeedsDisk, PrefersFast, HostPort][..]),
        1 => (0..3usize).prop_map(VolumeIn),
    ]
    .boxed()
}

fn wish_for(rule: Rule) -> BoxedStrategy<Wish> {
    match rule {
        Rule::Affinity => select(&[Wish::NeedsDisk, Wish::PrefersFast][..]).boxed(),
        Rule::AntiAffinity => any_key().prop_map(Wish::Apart).boxed(),
        Rule::Spread { .. } => any_spread().boxed(),
        // More such pods than nodes leave some without one.
        Rule::LifeTime => prop_oneof![Just(Wish::HostPort), any_wish()].boxed(),
        _ => any_wish(),
    }
}

fn any_app(wish: BoxedStrategy<Wish>) -> impl Strategy<Value = App> {
    use {Mark::*, Move::*};
    let owner = prop_oneof![
        5 => Just(Owner::ReplicaSet), 4 => Just(Owner::StatefulSet), 1 => Just(Owner::Nobody)
    ];
    let mark = prop_oneof![
        14 => Just(None),
        5 => select(&[Scratch, Invites, Reluctant, Static, Tolerant][..]),
        2 => Just(Vetoed),
        3 => select(&[TakesMinutes(2), TakesMinutes(12), IsGivenUp, NeverStarts][..]).prop_map(Mover),
    ];
    let replica = (
        prop_oneof![2 => Just(0), 1 => 0..4usize],
        option::weighted(0.3, select(&["mid", "mid", "high", "system-cluster-critical"][..])),
        option::weighted(0.06, select(&[Ailment::Flaky, Ailment::Fails][..])),
    );
    let replica = replica.prop_map(|(machine, class, ailment)| Replica { machine, class, ailment });
    let (namespace, size) = (select(&["default", "shop"][..]), select(&[250, 500, 1000][..]));
    let budget = option::weighted(0.25, select(&[1, 1, 2, 0][..]));
    (owner, namespace, size, wish, mark, weighted(0.35), budget, vec(replica, 2..=4)).prop_map(
        |(owner, namespace, millicores, wish, mark, is_slow, max_unavailable, replicas)| {
            #[rustfmt::skip]
            let app = App { owner, namespace, millicores, wish, mark, is_slow, max_unavailable, replicas };
            app
        },
    )
}
