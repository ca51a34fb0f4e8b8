#!/usr/bin/env python3
"""Plays the recorded pod stories on podsim, and compares each trace with what a real node did.

See docs/recordings.md.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any

Object = dict[str, Any]

LATENCY = 6  # seconds that a busy node may add to a start or a stop
OVERRUN = 17  # seconds that a back-off may run over
JITTER = 2  # seconds by which seeing one write late can shorten or stretch a span
TIMEOUT = 120  # seconds for one `podsim run`
FINAL = ("Succeeded", "Failed")
BACKOFF = defaultdict(lambda: 300, enumerate([0, 0, 10, 20, 40, 80, 160]))  # seconds before restart number N


@dataclass(frozen=True)
class Container:
    name: str
    state: str  # "running", "waiting REASON" or "terminated REASON CODE"
    restarts: int
    ready: bool
    brief: bool = field(compare=False)  # it has ended, after a second at most


@dataclass(frozen=True)
class State:
    t: float = field(compare=False)  # when this version of the object was written
    life: str = "present"  # then "terminating", then "deleted"
    phase: str = ""
    reason: str = ""
    conditions: tuple[tuple[str, str], ...] = ()  # of (type, "STATUS REASON"), sorted
    containers: tuple[Container, ...] = ()

    def rows(self) -> dict[str, str]:
        rows = {"object": self.life, "phase": self.phase, "reason": self.reason, **dict(self.conditions)}
        for c in self.containers:
            rows[f"[{c.name}]"] = f"{c.state}, restarts {c.restarts}, {'ready' if c.ready else 'not ready'}"
        return {key: value for key, value in rows.items() if value} | {"at": f"{self.t:.1f}s"}

    def runs(self) -> bool:
        return any(c.state == "running" for c in self.containers)


@dataclass
class Life:
    kind: str
    meta: Object  # as created
    counters: dict[str, int] = field(
        default_factory=dict
    )  # the non-zero numbers in its last status; none once it is gone
    states: list[State] = field(default_factory=list)
    events: set[str] = field(default_factory=set)


def read_container(status: Object) -> Container:
    states: dict[str, Object] = status.get("state") or {"unknown": {}}
    kind, detail = next(iter(states.items()))
    words = [kind] + [str(detail[key]) for key in ("reason", "exitCode") if key in detail]
    times = [datetime.fromisoformat(detail[key]) for key in ("startedAt", "finishedAt") if detail.get(key)]
    brief = len(times) == 2 and (times[1] - times[0]).total_seconds() <= 1
    return Container(status["name"], " ".join(words), status.get("restartCount", 0), status.get("ready", False), brief)


def read_state(write: Object) -> State:
    obj = write["object"]
    meta, status, life = obj["metadata"], obj.get("status", {}), "present"
    if write["type"] == "DELETED":
        return State(write["t"], "deleted")
    if meta.get("deletionTimestamp"):
        life = "terminating" + (f", grace {meta.get('deletionGracePeriodSeconds')}" if obj["kind"] == "Pod" else "")
    conditions = {c["type"]: f"{c['status']} {c.get('reason', '')}".strip() for c in status.get("conditions", [])}
    statuses = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    containers = tuple(sorted(map(read_container, statuses), key=lambda c: c.name))
    return State(
        write["t"],
        life,
        status.get("phase", ""),
        status.get("reason", ""),
        tuple(sorted(conditions.items())),
        containers,
    )


def read_writes(path: Path) -> list[Object]:
    """The lines of a trace. A recording keeps its Events in a file beside them."""
    writes = [json.loads(line) for line in path.read_text().splitlines() if line.strip()]
    events = json.loads(path.with_name("events.json").read_text())["items"] if path.name == "watch.jsonl" else []
    return writes + [{"object": event | {"kind": "Event"}} for event in events]


def families(writes: list[Object], kinds: set[str], namespace: str) -> dict[str, list[Life]]:
    """Maps a label that holds from run to run to the objects under it, in order of creation."""
    by_uid: dict[str, Life] = {}
    by_name: dict[tuple[str, str], Life] = {}
    labels: dict[str, str] = {}
    result: dict[str, list[Life]] = defaultdict(list)
    for write in writes:
        obj, meta = write["object"], write["object"]["metadata"]
        home = meta["name"] if obj["kind"] == "Namespace" else meta.get("namespace", namespace)
        if obj["kind"] in kinds and home == namespace:
            life = by_name[obj["kind"], meta["name"]] = by_uid.setdefault(meta["uid"], Life(obj["kind"], meta))
            life.counters = {
                key: value
                for key, value in obj.get("status", {}).items()
                if write["type"] != "DELETED"
                and type(value) is int
                and value
                and key not in ("observedGeneration", "collisionCount")
            }
            life.states.append(read_state(write))
    for event in (write["object"] for write in writes if write["object"]["kind"] == "Event"):
        about = event["involvedObject"]
        if subject := by_uid.get(about["uid"]) if about.get("uid") else by_name.get((about["kind"], about["name"])):
            subject.events.add(event["reason"])
    for life in sorted(by_uid.values(), key=lambda life: {"ReplicaSet": 1, "Pod": 2}.get(life.kind, 0)):
        label = life.kind if life.kind == "Namespace" else f"{life.kind} {life.meta['name']}"
        for owner in life.meta.get("ownerReferences", [])[:1]:
            if owner["uid"] in labels and owner["kind"] != "StatefulSet":
                label = f"{life.kind} of {labels[owner['uid']]}"
        result[label].append(life)
        labels[life.meta["uid"]] = label + (f" (no. {len(result[label])})" if result[label][1:] else "")
    return result


def distinct(states: list[State]) -> list[State]:
    return [state for i, state in enumerate(states) if i == 0 or state != states[i - 1]]


def pod_states(life: Life) -> list[State]:
    """A pod's distinct states, less what depends on when the kubelet happened to look."""
    states: list[State] = []
    backed_off: set[str] = set()
    for state in distinct(life.states):
        # A pull loop is cut wherever a step finds it, so its turns fold into one; `pulls` counts them.
        backed_off |= {c.name for c in state.containers if c.state == "waiting ImagePullBackOff"}
        again = [c for c in state.containers if c.name in backed_off and c.state == "waiting ErrImagePull"]
        state = replace(
            state,
            containers=tuple(
                replace(c, state="waiting ImagePullBackOff") if c in again else c for c in state.containers
            ),
        )
        # A very short-lived container may never be seen running; its pod is then still Pending.
        if state.containers and all(c.brief for c in state.containers) and state.phase not in FINAL:
            state = replace(state, phase="Pending or Running")
            if states and states[-1].runs():
                states.pop()
        states.append(state)
    return distinct(states)


def pulls(life: Life) -> int:
    failing = [any(c.state == "waiting ErrImagePull" for c in state.containers) for state in life.states]
    return sum(now and not before for before, now in pairwise([False] + failing))


def restarts(states: list[State]) -> Iterator[tuple[int, Container, bool, float]]:
    """Yields (index of the state, container, whether it was down, seconds since it last stopped or started)."""
    since: dict[str, float] = {}
    for i, (before, state) in enumerate(pairwise(states), 1):
        for old, new in zip(before.containers, state.containers, strict=False):
            restarted = new.restarts > old.restarts
            if restarted and state.phase not in FINAL:
                yield i, new, old.state != "running", state.t - since.get(new.name, before.t)
            if restarted or (old.state == "running") != (new.state == "running") or old.state.endswith("Creating"):
                since[new.name] = state.t


def horizon(states: list[State]) -> int:
    """How many of a recorded pod's states precede a race that latency alone decided."""
    for i, container, was_down, seconds in restarts(states):
        if not was_down and seconds < BACKOFF[container.restarts - 1]:
            return i  # Killed too soon after the last time, yet not backed off: the node was slow.
        if was_down and container.restarts > 1 and states[i - 1].runs():
            return i + 1  # The back-off's overrun orders what follows against the containers that ran on.
    return len(states)


def side_by_side(title: str, recorded: Object, traced: Object) -> str:
    keys = sorted({**recorded, **traced}, key=lambda key: key == "at")
    table = [("", "", "recorded", "trace")]
    table += [
        (
            "*" if key != "at" and recorded.get(key) != traced.get(key) else "",
            key,
            str(recorded.get(key, "-")),
            str(traced.get(key, "-")),
        )
        for key in keys
    ]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join([title] + ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table])


def compare_states(recorded: list[State], traced: list[State]) -> list[str]:
    for number, pair in enumerate(zip_longest(recorded, traced), 1):
        if pair[0] != pair[1]:
            sides = (state.rows() if state else {"object": "(no more states)"} for state in pair)
            return [side_by_side(f"state {number} differs", *sides)]
    return []


def loops_on(recorded: list[State], traced: list[State], end: float) -> bool:
    """Whether the trace's extra states are more turns of a loop that the recording's end cut off."""
    extra, last = traced[len(recorded) :], len(recorded) - 1
    turns = [replace(s, containers=tuple(replace(c, restarts=0) for c in s.containers)) for s in recorded + extra]
    if not extra or not set(turns[last:]) <= set(turns[:last]):
        return False
    slack = OVERRUN if any(c.state.endswith("BackOff") for c in recorded[-1].containers) else LATENCY
    return extra[0].t - traced[last].t >= end - recorded[-1].t - slack


def deletion_spans(states: list[State]) -> tuple[float, ...]:
    """Seconds from the delete request until nothing runs, and from then until the pod is gone."""
    leaving = [state for state in states if state.life != "present"]
    stopped = next((state.t for state in leaving if not state.runs()), None)
    return () if stopped is None else (stopped - leaving[0].t, leaving[-1].t - stopped)


def compare_timing(recorded: list[State], traced: list[State]) -> Iterator[str]:
    spans: list[tuple[str, float, float, float, float]] = []
    for (_, container, was_down, want), (_, _, _, got) in zip(restarts(recorded), restarts(traced), strict=False):
        nominal = BACKOFF[container.restarts]
        latest = nominal + JITTER + (OVERRUN if nominal else LATENCY)
        low, high = (nominal - JITTER, latest) if was_down and want <= latest else (want - LATENCY, want + LATENCY)
        spans.append((f"restart {container.restarts} of [{container.name}]", want, got, low, high))
    for step, want, got in zip(("stopping", "removal"), deletion_spans(recorded), deletion_spans(traced), strict=False):
        spans.append((step, want, got, want - LATENCY if step == "stopping" else 0, want + LATENCY))
    for what, want, got, low, high in spans:
        if not low <= got <= high:
            yield f"{what} took {got:.1f}s; recorded {want:.1f}s, allowed {max(low, 0):.1f}s to {high:.1f}s"


def compare_events(recorded: Life, traced: Life, strays: set[str]) -> Iterator[str]:
    missing, extra = recorded.events - traced.events - strays, traced.events - recorded.events - strays
    if missing or extra:
        yield f"Event reasons differ: missing {sorted(missing)}, unexpected {sorted(extra)}"


def compare_pod(recorded: Life, traced: Life, end: float) -> Iterator[str]:
    want, got = pod_states(recorded), pod_states(traced)
    strays = {"Unhealthy"} if want[-1].life != "present" else set()  # A probe can race the kill.
    if (cut := horizon(want)) < len(want):
        keep_last = want[-1].phase in FINAL
        want, got = (states[:cut] + (states[cut:][-1:] if keep_last else []) for states in (want, got))
        strays |= {"BackOff", "Killing"}
    elif loops_on(want, got, end):
        got = got[: len(want)]
    yield from compare_states(want, got)
    yield from compare_timing(want, got)
    if abs(pulls(recorded) - pulls(traced)) > 1:
        yield f"ErrImagePull showed {pulls(traced)} times; recorded {pulls(recorded)}"
    yield from compare_events(recorded, traced, strays)


def tracks(life: Life) -> dict[str, list[State]]:
    """An owner's sequences. Conditions that change independently of each other each get their own."""
    result = {"": [State(state.t, state.life, state.phase) for state in life.states]}
    for state in (state for state in life.states if state.life == "present"):
        for name, value in state.conditions:
            if life.kind == "Node" and (name != "Ready" or name not in result and not value.startswith("True")):
                continue  # Only its readiness counts, once it has registered.
            track, conditions = ("Job", state.conditions) if life.kind == "Job" else (name, ((name, value),))
            result.setdefault(track, []).append(State(state.t, conditions=conditions))
    return {name: distinct(track) for name, track in result.items()}


def compare_other(recorded: Life, traced: Life, _end: float) -> Iterator[str]:
    want, got = tracks(recorded), tracks(traced)
    for name in {**want, **got}:
        yield from compare_states(want.get(name, []), got.get(name, []))
    if recorded.counters != traced.counters:
        yield side_by_side("final counters differ", recorded.counters, traced.counters)
    if recorded.kind != "Node":  # A Node's Events describe its host.
        yield from compare_events(recorded, traced, {"NoPods"})  # A budget can race its pods' creation.


def compare_run(run: Path, trace: list[Object]) -> Iterator[str]:
    """The first difference of each object, between one recorded run and a trace."""
    writes, end = read_writes(run / "watch.jsonl"), json.loads((run / "run.json").read_text())["seconds"]
    kinds = {write["object"]["kind"] for write in writes} - {"Event"}
    metas, traced_metas = (
        [
            w["object"]["metadata"]
            for w in side
            if "namespace" in w["object"]["metadata"] and w["object"]["kind"] in kinds
        ]
        for side in (writes, trace)
    )
    names = {meta["name"] for meta in metas}
    namespace = next((meta["namespace"] for meta in traced_metas if meta["name"] in names), "default")
    want, got = families(writes, kinds, metas[0]["namespace"]), families(trace, kinds, namespace)
    for label in {**want, **got}:
        recorded, unpaired = want[label], dict(enumerate(got[label]))
        if len(recorded) != len(unpaired):
            yield f"{label}: {len(recorded)} recorded, {len(unpaired)} in the trace"
            continue
        for life in recorded:
            # Siblings made together are interchangeable: their owner may pick either to delete.
            compare = compare_pod if life.kind == "Pod" else compare_other
            twins = [i for i in unpaired if abs(recorded[i].states[0].t - life.states[0].t) < 1] or [min(unpaired)]
            found = {i: next(compare(life, unpaired[i], end), None) for i in twins}
            best = min(twins, key=lambda i: found[i] is not None)
            name = unpaired.pop(best).meta["name"]
            if found[best]:
                yield f"{label}{'' if label.endswith(' ' + name) else f' ({name})'}: {found[best]}"


def compare_case(case: Path, trace_path: Path) -> list[str]:
    """The differences from the closest recorded run; none if the trace matches one."""
    runs = [case] + [path.parent for path in sorted(case.glob("*/watch.jsonl"))]
    try:
        trace = read_writes(trace_path)
        return min((list(compare_run(run, trace)) for run in runs), key=len)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        return [f"cannot read the trace or the recording: {type(error).__name__}: {error}"]


def run_case(binary: Path, case: Path, seed: int) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch, "trace.jsonl")
        try:
            command = [str(binary), "run", str(case / "scenario.yaml"), "--seed", str(seed), "--trace", str(trace)]
            done = subprocess.run(
                command,
                timeout=TIMEOUT,
                text=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return [f"cannot run podsim: {error}"]
        return [f"podsim exited {done.returncode}:\n{done.stdout}"] if done.returncode else compare_case(case, trace)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--podsim", type=Path, metavar="BINARY", help="run each case's scenario.yaml")
    source.add_argument("--trace", type=Path, metavar="FILE", help="compare this trace, or another watch.jsonl")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("cases", nargs="+", type=Path, metavar="CASE_FOLDER")
    options = parser.parse_args()
    failed = 0
    for case in options.cases:
        problems = compare_case(case, options.trace) if options.trace else run_case(options.podsim, case, options.seed)
        if problems:
            failed += 1
            print(f"FAIL {case.resolve().name}", *"\n".join(problems).splitlines(), sep="\n     ", flush=True)
    print(f"{len(options.cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
