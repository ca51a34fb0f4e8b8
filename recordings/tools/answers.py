"""Makes the answers of two runs comparable, and finds where they differ."""

import contextlib
import copy
import ipaddress
import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from server import Object

UID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIME = re.compile(r"(?!1999)\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{6})?Z(?!07:00)")  # Z07:00 ends a Go time layout
RV_IN_MESSAGE = re.compile(r"(ResourceVersion in (?:the )?(?:precondition|record|object meta):? \(?)(\d+)")
AGE = re.compile(r"(\d+[smhdy])+")


def is_ip(value: Any) -> bool:
    try:
        return isinstance(value, str) and bool(ipaddress.ip_address(value))
    except ValueError:
        return False


class Normaliser:
    """Turns what may vary between runs into tokens; within a case, equal values get equal tokens."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        self.seen: dict[str, dict[str | int, int]] = {}
        self.generated: dict[str, str] = {}

    def token(self, kind: str, value: str | int) -> str:
        table = self.seen.setdefault(kind, {})
        return f"<{kind}:{table.setdefault(value, len(table) + 1)}>"

    def text(self, value: str) -> str:
        for name, stand_in in self.generated.items():
            value = value.replace(name, stand_in)
        value = value.replace(self.namespace, "${ns}")
        value = UID.sub(lambda m: self.token("uid", m[0]), value)
        value = RV_IN_MESSAGE.sub(lambda m: m[1] + self.token("rv", m[2]), value)
        return TIME.sub(lambda m: "<microtime>" if m[1] else "<time>", value)

    def walk(self, value: Any, key: str | None = None) -> Any:
        if isinstance(value, dict):
            value = self.prepare(dict(value), key)
            done = {k: self.walk(value[k], k) for k in sorted(value)}  # sorted: numbering ignores key order
            return {self.text(k): done[k] for k in value}
        if isinstance(value, list):
            if key == "managedFields" and all(isinstance(entry, dict) for entry in value):
                order = ("operation", "manager", "subresource", "apiVersion")
                value = sorted(value, key=lambda entry: [str(entry.get(k, "")) for k in order])
            return [self.walk(item, key) for item in value]
        if key in ("clusterIP", "clusterIPs") and is_ip(value):
            return self.token("ip", value)
        if key in ("nodePort", "healthCheckNodePort") and type(value) is int and 30000 <= value <= 32767:
            return self.token("port", value)
        if not isinstance(value, str):
            return value
        if key == "resourceVersion" and value.isdigit():
            return self.token("rv", value)
        if key == "continue" and value:
            return "<continue>"
        return self.text(value)

    def prepare(self, value: Object, key: str | None) -> Object:
        """The rules that need to see several fields of one object."""
        if key == "metadata":
            if not value.get("name") and str(value.get("resourceVersion")).isdigit():
                value["resourceVersion"] = "<rv>"  # a list or bookmark: other cases move it
            name, prefix = value.get("name"), value.get("generateName")
            if isinstance(name, str) and isinstance(prefix, str):
                if re.fullmatch(re.escape(prefix[:58]) + "[bcdfghjklmnpqrstvwxz2456789]{5}", name):
                    self.generated[name] = name[:-5] + self.token("suffix", name)
            stamps = [str(value.get(k)) for k in ("creationTimestamp", "deletionTimestamp")]
            if all(TIME.fullmatch(stamp) for stamp in stamps):
                created, deleted = map(datetime.fromisoformat, stamps)
                if hours := round((deleted - created).total_seconds() / 3600):
                    value["deletionTimestamp"] = f"<time{hours:+}h>"
        if value.get("kind") == "Table":
            value = copy.deepcopy(value)
            for index, column in enumerate(value.get("columnDefinitions") or []):
                column.pop("description", None)
                if column.get("name") in ("Age", "Last Seen", "First Seen", "Duration"):
                    for row in value.get("rows") or []:
                        if AGE.fullmatch(str(row["cells"][index])):
                            row["cells"][index] = "<age>"
        return value


def lookup(value: Any, path: str) -> Any:
    for part in path.split("."):
        value = value[int(part)] if isinstance(value, list) else value[part]
    return value


def pick(value: Any, paths: list[str]) -> Object:
    picked = {}
    for path in paths:
        with contextlib.suppress(LookupError, TypeError):
            picked[path] = lookup(value, path)
    return picked


def project(value: Any, ignore: Sequence[str], only: Object | None, mask: str | None) -> Any:
    """Applies a step's `ignore`, `only` and `mask`."""
    if isinstance(value, dict):
        return {k: project(v, ignore, only, mask) for k, v in value.items() if k not in ignore}
    if isinstance(value, list):
        for path, wanted in (only or {}).items():
            try:
                value = [item for name in wanted for item in value if lookup(item, path) == name]
            except (LookupError, TypeError, ValueError):
                pass  # a list of something else
        return [project(item, ignore, only, mask) for item in value]
    if isinstance(value, str) and mask:
        return re.sub(mask, "<masked>", value, flags=re.DOTALL)
    return value


def project_answer(answer: Object, step: Object) -> Object:
    rules = step.get("ignore", ()), step.get("only"), step.get("mask")
    return {key: project(value, *rules) if key in ("body", "events") else value for key, value in answer.items()}


def differences(want: Any, got: Any, path: str = "") -> Iterator[str]:
    def show(value: Any) -> str:
        text = json.dumps(value, ensure_ascii=False)
        return text if len(text) <= 400 else text[:400] + "..."

    if isinstance(want, dict) and isinstance(got, dict):
        for key in want | got:
            if key not in got:
                yield f"{path}.{key}: missing, want {show(want[key])}"
            elif key not in want:
                yield f"{path}.{key}: unexpected {show(got[key])}"
            else:
                yield from differences(want[key], got[key], f"{path}.{key}")
    elif isinstance(want, list) and isinstance(got, list):
        if len(want) != len(got):
            yield f"{path}: want {len(want)} items, got {len(got)}"
        for index, pair in enumerate(zip(want, got, strict=False)):
            yield from differences(pair[0], pair[1], f"{path}[{index}]")
    elif type(want) is not type(got) or want != got:
        yield f"{path}: want {show(want)}, got {show(got)}"
