//! What may differ between two runs of one pod, and what its timing has to keep to.

use super::state::{COUNTERS, DELETION, PHASE, State, distinct};

/// The seconds that a busy node may add to a start or a stop.
const LATENCY: f64 = 15.0;
/// The seconds that a back-off may run over, since it ends only at a sync.
const OVERRUN: f64 = 17.0;
/// The seconds by which seeing one write late can shorten a span.
const JITTER: f64 = 6.0;

/// A container's fact, taken apart.
#[derive(Clone, Copy)]
struct Container<'a> {
    key: &'a str,
    state: &'a str,
    restarts: u32,
}

impl Container<'_> {
    fn runs(self) -> bool {
        self.state == "running"
    }
}

fn containers(state: &State) -> impl Iterator<Item = Container<'_>> {
    state.facts.iter().filter(|(key, _)| key.starts_with('[')).map(|(key, fact)| {
        let (state, rest) = fact.split_once(", restarts ").unwrap_or((fact, ""));
        let restarts = rest.split(',').next().and_then(|it| it.parse().ok()).unwrap_or(0);
        Container { key, state, restarts }
    })
}

pub fn is_final(state: &State) -> bool {
    matches!(state.get(PHASE), "Succeeded" | "Failed")
}

fn has_stopped(state: &State) -> bool {
    containers(state).next().is_some()
        && containers(state).all(|it| it.state.starts_with("terminated"))
}

/// A pod's distinct states, less what depends on when its kubelet happened to look.
pub fn steady(states: &[State]) -> Vec<State> {
    let mut result: Vec<State> = Vec::new();
    for state in states {
        let mut state = state.only(|key| key != COUNTERS);
        // A short-lived container may never be seen running. Its pod is then still Pending.
        if !is_final(&state) && has_stopped(&state) {
            state.set(PHASE, "Pending or Running");
        }
        for (key, fact) in &mut state.facts {
            // A step cuts a pull loop wherever it finds it, so its turns fold into one.
            if result
                .last()
                .is_some_and(|last| last.get(key).starts_with("waiting ImagePullBackOff"))
            {
                *fact = fact.replace("ErrImagePull", "ImagePullBackOff");
            }
        }
        result.push(state);
    }
    distinct(result)
}

/// The same but for the restart counts, by which the turns of a crash loop differ.
pub fn uncounted(state: &State) -> State {
    let mut plain = state.clone();
    for container in containers(state) {
        plain.set(
            container.key,
            state.get(container.key).replace(&format!("restarts {}", container.restarts), ""),
        );
    }
    plain
}

/// A stretch of a pod's life.
struct Span {
    what: String,
    seconds: f64,
    /// The back-off that it was, if it was one.
    back_off: Option<f64>,
}

fn spans(states: &[State]) -> Vec<Span> {
    let mut spans = Vec::new();
    for (index, state) in states.iter().enumerate().skip(1).filter(|(_, it)| !is_final(it)) {
        for new in containers(state) {
            let history = states[..index].iter().rev();
            let mut history =
                history.map_while(|it| Some((it.at, containers(it).find(|c| c.key == new.key)?)));
            let Some((at, old)) = history.next().filter(|(_, old)| old.restarts < new.restarts)
            else {
                continue;
            };
            let same_spell = history
                .take_while(|(_, it)| it.restarts == old.restarts && it.runs() == old.runs());
            let since = same_spell.last().map_or(at, |(at, _)| at);
            let back_off = match new.restarts {
                _ if old.runs() => None,
                0 | 1 => Some(0.0),
                restarts => Some((10.0 * 2_f64.powf(f64::from(restarts - 2))).min(300.0)),
            };
            spans.push(Span {
                what: format!("restart {} of {}", new.restarts, new.key),
                seconds: state.at - since,
                back_off,
            });
        }
    }
    let mut leaving = states.iter().filter(|state| !state.get(DELETION).is_empty());
    if let Some(asked) = leaving.clone().next()
        && let Some(stopped) = leaving.find(|state| !containers(state).any(Container::runs))
    {
        spans.push(Span {
            what: "stopping".to_owned(),
            seconds: stopped.at - asked.at,
            back_off: None,
        });
    }
    spans
}

/// The first restart or stop that took a time which the simulated one does not explain.
pub fn mistiming(real: &[State], simulated: &[State]) -> Option<String> {
    let simulated = spans(simulated);
    spans(real).into_iter().find_map(|real| {
        let simulated = simulated.iter().find(|it| it.what == real.what)?;
        let allowed = match simulated.back_off.filter(|nominal| *nominal > 0.0) {
            Some(nominal) if simulated.seconds >= nominal => {
                nominal - JITTER..=simulated.seconds.max(nominal + OVERRUN) + JITTER
            }
            _ => simulated.seconds - JITTER..=simulated.seconds + LATENCY,
        };
        (!allowed.contains(&real.seconds)).then(|| {
            format!(
                "{} took {:.1}s, and {:.1}s in the simulator",
                real.what, real.seconds, simulated.seconds
            )
        })
    })
}
