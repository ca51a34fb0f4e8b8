#!/usr/bin/env python3
"""Plays recorded requests against a throwaway API server, and compares the answers. See docs/recordings.md."""

import argparse
import copy
import fnmatch
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from play import Play
from server import Object, Server
from webhooks import Webhooks

CASES_AT_ONCE = 16
# How often a step with `until` is tried. A known failure would use up all its tries, so it gets few.
TRIES, TRIES_OF_A_KNOWN_FAILURE = 300, 10


@dataclass(frozen=True)
class Case:
    name: str  # AREA/NAME
    file: Path
    content: Object


def layout(value: Any, indent: int = 0, key: str | None = None) -> str:
    """JSON with whatever fits kept on one line."""
    flat = json.dumps(value, ensure_ascii=False, separators=(",", ":") if key == "fieldsV1" else None)
    if not isinstance(value, (dict, list)) or key == "fieldsV1" or indent + len(flat) <= 150:
        return flat
    if isinstance(value, dict):
        parts, ends = [f"{json.dumps(k)}: {layout(v, indent + 1, k)}" for k, v in value.items()], "{}"
    else:
        parts, ends = [layout(item, indent + 1) for item in value], "[]"
    lines: list[str] = []
    for part in parts:  # below the level of a step, short neighbours share a line
        if indent > 2 and lines and "\n" not in part + lines[-1] and indent + len(lines[-1] + part) <= 120:
            lines[-1] += ", " + part
        else:
            lines.append(part)
    pad = "\n" + " " * (indent + 1)
    return ends[0] + pad + ("," + pad).join(lines) + "\n" + " " * indent + ends[1]


def load(folders: list[Path]) -> list[Case]:
    cases = []
    for folder in folders:
        if not (files := sorted(folder.glob("*.json"))):
            raise ValueError(f"{folder}: no case files")
        for file in files:
            try:
                for content in json.loads(file.read_text(encoding="utf-8")):
                    if not content["steps"]:
                        raise ValueError(f"{content['name']} has no steps")
                    cases.append(Case(f"{file.stem}/{content['name']}", file, content))
            except (ValueError, KeyError, TypeError) as error:
                raise ValueError(f"{file}: not a list of cases with a name and steps: {error}") from None
    return cases


def load_known_failures(folders: list[Path], cases: list[Case]) -> set[str]:
    known: set[str] = set()
    for file in (folder / "known-failures.txt" for folder in folders):
        if file.exists():
            listed = {line for line in file.read_text().splitlines() if line and not line.startswith("#")}
            if unknown := listed - {case.name for case in cases if case.file.parent == file.parent}:
                raise ValueError(f"{file}: no case is named {', '.join(sorted(unknown))}")
            known |= listed
    return known


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubeconfig", type=Path, required=True, metavar="FILE")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--record", action="store_true", help="store this server's answers in the case files")
    mode.add_argument("--known-failures", action="store_true", help="require the cases in known-failures.txt to fail")
    parser.add_argument("--only", default="*", metavar="GLOB", help="the cases whose AREA/NAME matches")
    parser.add_argument("--verbose", action="store_true", help="show every answer of a failed case")
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    try:
        server = Server(options.kubeconfig)
    except (OSError, ValueError, LookupError, AttributeError, TypeError) as error:
        parser.exit(2, f"{options.kubeconfig}: {error}\n")
    try:
        cases = load(options.folders)
        known_failures = load_known_failures(options.folders, cases) if options.known_failures else set()
        webhooks = Webhooks()
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"{error}\n")
    if not (chosen := [case for case in cases if fnmatch.fnmatchcase(case.name, options.only)]):
        parser.exit(2, f"no case matches {options.only!r}\n")
    threading.Thread(target=webhooks.serve_forever, daemon=True).start()

    def surprise(case: Case) -> str | None:
        """Plays the case, and says what is wrong with its outcome."""
        is_known = case.name in known_failures
        tries = TRIES_OF_A_KNOWN_FAILURE if is_known else TRIES
        play = Play(server, webhooks, copy.deepcopy(case.content), record=options.record, tries=tries)
        problem = play.run()
        if is_known:
            return None if problem else f"{case.name} passes now; remove it from known-failures.txt"
        if problem:
            lines = problem.splitlines() + (["transcript:", *play.log] if options.verbose else [])
            return f"FAIL {case.name}: " + "\n    ".join(lines)
        case.content.update(play.case)
        return None

    with ThreadPoolExecutor(CASES_AT_ONCE) as pool:
        outcomes = list(pool.map(surprise, [case for case in chosen if not case.content.get("alone")]))
    outcomes += [surprise(case) for case in chosen if case.content.get("alone")]
    if options.record:
        for file in {case.file for case in chosen}:
            file.write_text(layout([case.content for case in cases if case.file == file]) + "\n", encoding="utf-8")
    surprises = [outcome for outcome in outcomes if outcome]
    known = sum(case.name in known_failures for case in chosen)
    print(*surprises, f"{len(chosen)} cases, {known} listed as failing, {len(surprises)} unexpected", sep="\n")
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
