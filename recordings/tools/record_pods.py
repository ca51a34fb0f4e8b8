#!/usr/bin/env python3
"""Takes the steps of a pod story on a cluster of lab/node, and records what happens. See docs/recordings.md."""

import argparse
import json
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from answers import lookup
from server import Object, Server

LAB_NODE = Path(__file__).resolve().parent.parent / "lab" / "node"
LONGEST_WAIT = 1800  # seconds; eight restarts of a crash loop take about 1,000
TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
COLLECTIONS = {
    "pods": "/api/v1/namespaces/{}/pods",
    "nodes": "/api/v1/nodes",
    "namespaces": "/api/v1/namespaces?fieldSelector=metadata.name={}",
    "events": "/api/v1/events",
    "jobs": "/apis/batch/v1/namespaces/{}/jobs",
    "poddisruptionbudgets": "/apis/policy/v1/namespaces/{}/poddisruptionbudgets",
} | {
    plural: "/apis/apps/v1/namespaces/{}/" + plural
    for plural in ("daemonsets", "deployments", "replicasets", "statefulsets")
}


def holds(test: str, found: Object | None) -> bool:
    """Whether an object, or its absence, meets the test of a `when`."""
    if found is None or test == "gone":
        return found is None and test == "gone"
    subject, operator, wanted = re.split("(>?=)", test, maxsplit=1)
    if not subject.startswith("."):
        conditions = found.get("status", {}).get("conditions", [])
        return any((condition["type"], condition["status"]) == (subject, wanted) for condition in conditions)
    try:
        value = lookup(found, subject[1:])
    except LookupError:
        return False
    return float(value) >= float(wanted) if operator == ">=" else str(value) == wanted


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


class Recorder:
    """Collects what the watches of one namespace show."""

    def __init__(self, server: Server, namespace: str, plurals: list[str]) -> None:
        self.server, self.namespace, self.plurals = server, namespace, plurals
        self.changed = threading.Condition()
        self.writes: list[Object] = []
        self.objects: dict[str, Object] = {}  # by kind/name
        self.pod_names: list[str] = []  # in order of creation
        self.events: dict[str, Object] = {}  # by UID
        self.rows = [["T", "RV", "TYPE", "NAME", "READY", "STATUS", "RESTARTS"]]
        self.last_cells: dict[str, list[str]] = {}  # by UID
        self.started_at, self.origin = datetime.now(UTC), time.monotonic()
        for plural in plurals:
            self.watch(plural, self.note_write)
        self.watch("events", self.note_event)
        self.watch("pods", self.note_row, {"Accept": TABLE})

    def seconds(self) -> float:
        return round(time.monotonic() - self.origin, 3)

    def watch(self, plural: str, note: Callable[[str, Object], None], headers: Object | None = None) -> None:
        path = COLLECTIONS[plural].format(self.namespace)
        connection = self.server.connect()
        connection.timeout = None
        response = self.server.send(connection, "GET", f"{path}{'&' if '?' in path else '?'}watch=true", None, headers)
        if response.status != 200:
            raise ValueError(f"cannot watch {plural}: {response.read()!r}")

        def follow() -> None:
            for line in response:
                event = json.loads(line)
                event["object"]["metadata"].pop("managedFields", None)
                with self.changed:
                    note(event["type"], event["object"])
                    self.changed.notify_all()

        threading.Thread(target=follow, daemon=True).start()

    def note_write(self, change: str, written: Object) -> None:
        name = written["metadata"]["name"]
        if written["kind"] == "Node" and "nodeInfo" in written.get("status", {}):
            # These identify the host, and say nothing about Kubernetes.
            written["status"]["nodeInfo"] |= dict.fromkeys(("bootID", "kernelVersion", "machineID", "systemUUID"), "")
        self.writes.append({"t": self.seconds(), "type": change, "object": written})
        key = f"{written['kind'].lower()}/{name}"
        self.objects[key] = written
        if change == "DELETED":
            del self.objects[key]
        elif change == "ADDED" and written["kind"] == "Pod":
            self.pod_names.append(name)

    def note_event(self, change: str, event: Object) -> None:
        is_about_a_node = event["involvedObject"]["kind"] == "Node" and "nodes" in self.plurals
        if change != "DELETED" and (event["metadata"]["namespace"] == self.namespace or is_about_a_node):
            self.events[event["metadata"]["uid"]] = event

    def note_row(self, change: str, table: Object) -> None:
        for row in table["rows"]:
            name, ready, status, restarts = row["cells"][:4]
            meta, cells = row["object"]["metadata"], [ready, status, restarts.split()[0]]
            if change == "DELETED" or self.last_cells.get(meta["uid"]) != cells:
                self.rows.append([f"{self.seconds():.1f}", meta["resourceVersion"], change, name, *row["cells"][1:4]])
            self.last_cells[meta["uid"]] = cells

    def variables(self) -> dict[str, str]:
        return {"NS": self.namespace} | {f"POD{number}": name for number, name in enumerate(self.pod_names, 1)}

    def wait_for(self, trigger: str) -> None:
        match trigger.split():
            case ["at", seconds]:
                time.sleep(max(0, float(seconds.removesuffix("s")) - self.seconds()))
            case ["after", seconds]:
                time.sleep(float(seconds.removesuffix("s")))
            case ["when", subject, test]:

                def is_met() -> bool:
                    key = re.sub(r"\$(\w+)", lambda name: self.variables().get(name[1], name[0]), subject)
                    return holds(test, self.objects.get(key))

                with self.changed:
                    if not self.changed.wait_for(is_met, LONGEST_WAIT):
                        raise ValueError(f"`{trigger}` never came")
            case _:
                raise ValueError(f"`{trigger}` is no trigger")

    def save(self, folder: Path, steps: list[Object]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        started_at = self.started_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        with self.changed:
            run = {"startedAt": started_at, "seconds": self.seconds(), "steps": steps}
            (folder / "run.json").write_text(json.dumps(run, indent=1) + "\n")
            (folder / "watch.jsonl").write_text("".join(compact(write) + "\n" for write in self.writes))
            events = ",\n".join(map(compact, self.events.values()))
            (folder / "events.json").write_text('{"apiVersion":"v1","kind":"List","items":[\n' + events + "\n]}\n")
            widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
            table = "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in self.rows)
            (folder / "table.txt").write_text(table)


def record(case: Path, kubeconfig: Path, container: str, output: Path) -> None:
    server, namespace = Server(kubeconfig), case.name
    lines = (case / "steps.txt").read_text().splitlines()
    lines = [line for line in lines if line and not line.startswith("#") and line != "exclusive"]
    entries = [(head, rest) for head, _, rest in (line.partition(": ") for line in lines)]

    def shell(action: str, variables: dict[str, str]) -> subprocess.CompletedProcess[str]:
        functions = 'kubectl() { command kubectl -n "$NS" "$@"; }; kubelet() { "$LAB" kubelet "$NODE" "$1"; }; '
        settings = {"KUBECONFIG": str(kubeconfig), "NS": namespace, "LAB": str(LAB_NODE), "NODE": container}
        return subprocess.run(
            ["bash", "-c", functions + action],
            cwd=case,
            env=os.environ | settings | variables,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    prepared = shell(
        "kubectl create namespace $NS && kubectl wait --for=create sa/default && "
        "kubectl wait --for=create cm/kube-root-ca.crt",
        {},
    )
    if prepared.returncode:
        raise ValueError(prepared.stdout)
    try:
        plurals = [plural for head, rest in entries if head == "watch" for plural in rest.split()]
        recorder = Recorder(server, namespace, ["pods", *plurals])
        steps = []
        for trigger, action in (entry for entry in entries if entry[0] not in ("watch", "cleanup")):
            recorder.wait_for(trigger)
            step: Object = {"step": f"{trigger}: {action}", "t": recorder.seconds()}
            if action not in ("continue", "end"):
                done = shell(action, recorder.variables())
                step |= {"done": recorder.seconds(), "exit": done.returncode, "output": done.stdout}
            steps.append(step)
        recorder.save(output, steps)
    finally:
        cleanup = [rest for head, rest in entries if head == "cleanup"]
        for action in [*cleanup, "kubectl delete namespace $NS --ignore-not-found --timeout=2m"]:
            print(shell(action, {}).stdout, end="")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubeconfig", type=Path, required=True, metavar="FILE")
    parser.add_argument("--container", required=True, metavar="NAME", help="the name that `lab/node up` was given")
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="in place of the case's folder")
    parser.add_argument("case", type=Path, metavar="CASE_FOLDER")
    options = parser.parse_args()
    try:
        record(options.case.resolve(), options.kubeconfig.resolve(), options.container, options.output or options.case)
    except (OSError, ValueError, LookupError) as error:
        parser.exit(1, f"{options.case}: {type(error).__name__}: {error}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
