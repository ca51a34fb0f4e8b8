"""Plays one case of requests against a server."""

import contextlib
import copy
import http.client
import json
import random
import re
import string
import time
from typing import Any

from answers import Normaliser, differences, lookup, pick, project_answer
from server import JSON, TIMEOUT, Object, Server
from webhooks import CaseWebhooks, Webhooks

PAUSE = 0.1  # seconds between two tries of a step with `until`


class Failure(Exception):
    """A case went wrong; the text says how."""


def decode(data: bytes) -> Any:
    try:
        return json.loads(data)
    except ValueError:
        return data.decode(errors="replace")


def is_periodic_bookmark(event: Object) -> bool:
    return event["type"] == "BOOKMARK" and not event["object"]["metadata"].get("annotations")


def head(response: http.client.HTTPResponse) -> Object:
    answer: Object = {"status": response.status}
    if (media := (response.getheader("Content-Type") or "").replace(" ", "")) != JSON:
        answer["contentType"] = media
    if warnings := response.headers.get_all("Warning"):
        answer["warnings"] = warnings
    if retry := response.getheader("Retry-After"):
        answer["retryAfter"] = retry
    return answer


class Play:
    """One run of one case, in a namespace of its own."""

    def __init__(self, server: Server, webhooks: Webhooks, case: Object, *, record: bool, tries: int) -> None:
        self.server, self.case, self.record, self.tries = server, case, record, tries
        self.namespace = "c" + "".join(random.choices(string.ascii_lowercase, k=9))
        self.normaliser = Normaliser(self.namespace)
        self.normaliser.generated[webhooks.origin] = "<webhooks>"
        self.saved: Object = {
            "ns": self.namespace,
            "hooks": f"{webhooks.origin}/{self.namespace}",
            "ca": webhooks.authority,
        }
        self.webhooks = CaseWebhooks(lambda name: self.fill(case["webhooks"][name]))
        webhooks.by_namespace[self.namespace] = self.webhooks
        self.connection = server.connect()
        self.watches: dict[str, http.client.HTTPResponse] = {}
        self.watch_connections: list[http.client.HTTPConnection] = []
        self.litter: list[str] = []
        self.log: list[str] = []

    def run(self) -> str | None:
        """Returns None if the case passed, else what went wrong."""
        where = "creating the namespace"
        try:
            body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}}
            answer = self.request({"request": "POST /api/v1/namespaces", "body": body})
            if answer["status"] != 201:
                raise Failure(f"status {answer['status']}: {str(answer['body'])[:300]}")
            for number, step in enumerate(self.case["steps"], 1):
                where = f"step {number}, " + (step.get("request") or step.get("watch") or f"read {step.get('read')}")
                self.log.append(where)
                self.step(step)
        except Failure as failure:
            return f"{where}\n{failure}"
        except Exception as error:  # whatever a server answers, only its own case fails
            return f"{where}\n{type(error).__name__}: {error}"
        finally:
            self.clean_up()
        return None

    def step(self, step: Object) -> None:
        if "watch" in step:
            answer = self.open_watch(step)
        elif "read" in step:
            answer = self.read_watch(step)
        elif "calls" in step:
            answer = self.take_calls(step)
        else:
            answer = self.request_until(step)
            if "pick" in step and answer["status"] < 300:
                answer["body"] = pick(answer["body"], step["pick"])
        if "as" in step:
            self.saved[step["as"]] = answer.get("body", answer.get("events"))
        answer = self.normaliser.walk(project_answer(answer, step))
        self.log.append("  " + json.dumps(answer, ensure_ascii=False))
        if step.get("setup"):
            if answer["status"] >= 400:
                raise Failure(f"set-up answered {answer['status']}: {json.dumps(answer['body'])[:600]}")
            answer = {"status": answer["status"]}
        if self.record:
            step["expect"] = answer
            return
        if "expect" not in step:
            raise Failure("nothing recorded; run with --record against a real server")
        want, got = step["expect"], answer
        if want.get("status") != got.get("status"):
            raise Failure(f"status: want {want.get('status')}, got {got.get('status')}: {json.dumps(got)[:400]}")
        if found := [line.lstrip(".") for line in differences(want, got)]:
            shown = found[:6]
            raise Failure("\n".join(shown + [f"and {len(found) - len(shown)} more"] * (shown != found)))

    def fill(self, value: Any) -> Any:
        def resolve(match: re.Match[str]) -> str:
            try:
                return str(lookup(self.saved, match[1]))
            except (LookupError, TypeError, ValueError):
                raise Failure(f"no value for {match[0]} in the earlier answers") from None

        if isinstance(value, dict):
            return {self.fill(k): self.fill(v) for k, v in value.items()}
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        return re.sub(r"\$\{([\w.]+)\}", resolve, value) if isinstance(value, str) else value

    def payload(self, step: Object) -> bytes | None:
        if "raw" in step:
            return str(self.fill(step["raw"])).encode()
        if "from" in step:
            body = copy.deepcopy(self.saved[step["from"]])
            for pointer, value in self.fill(step.get("set", {})).items():
                *parents, last = pointer.split("/")[1:]
                node = body
                for part in parents:
                    node = node[int(part)] if isinstance(node, list) else node.setdefault(part, {})
                last = int(last) if isinstance(node, list) else last
                node[last] = value
                if value is None:
                    del node[last]
            return json.dumps(body).encode()
        return json.dumps(self.fill(step["body"])).encode() if "body" in step else None

    def request(self, step: Object) -> Object:
        method, path = self.fill(step["request"]).split(" ", 1)
        response = self.server.send(self.connection, method, path, self.payload(step), self.fill(step.get("headers")))
        answer = head(response) | {"body": decode(response.read())}
        metadata = answer["body"].get("metadata") if isinstance(answer["body"], dict) else None
        if response.status == 201 and metadata and metadata.get("name") and "dryRun" not in path:
            path = path.split("?")[0] + (f"/{metadata['name']}" if method == "POST" else "")
            if not metadata.get("namespace") or "/services/" in path:  # shared by the whole cluster
                self.litter.append(path)
        return answer

    def request_until(self, step: Object) -> Object:
        until = step.get("until", {})
        for _ in range(self.tries):
            answer = self.request(step)
            text = json.dumps(answer["body"])
            if answer["status"] == until.get("status", answer["status"]) and until.get("contains", "") in text:
                return answer
            time.sleep(PAUSE)
        raise Failure(f"never reached {json.dumps(until)}; last answer {answer['status']}: {text[:400]}")

    def take_calls(self, step: Object) -> Object:
        calls, self.webhooks.calls = self.webhooks.calls, []
        if step.get("anyOrder"):
            calls.sort(key=lambda call: call["webhook"])
        return {"events": [pick(call, step["calls"]) if step["calls"] else call for call in calls]}

    def open_watch(self, step: Object) -> Object:
        connection = self.server.connect()
        self.watch_connections.append(connection)
        response = self.server.send(connection, "GET", self.fill(step["watch"]), None, step.get("headers"))
        self.watches[step["as"]] = response
        return head(response) | ({} if response.status == 200 else {"body": decode(response.read())})

    def read_watch(self, step: Object) -> Object:
        response, deadline = self.watches[step["read"]], time.monotonic() + TIMEOUT
        events: list[Object] = []
        try:
            while len(events) != step.get("count") and (line := response.readline()):
                if time.monotonic() > deadline:
                    raise TimeoutError
                if line.strip() and (step.get("bookmarks") or not is_periodic_bookmark(decode(line))):
                    events.append(decode(line))
        except TimeoutError:
            wanted = f"{step['count']} events" if "count" in step else "the end of the stream"
            raise Failure(f"timed out waiting for {wanted}; got {json.dumps(events)[:400]}") from None
        return {"events": events}

    def clean_up(self) -> None:
        # Every name is unique to this run, so what is left behind disturbs no other.
        with contextlib.suppress(OSError, http.client.HTTPException, Failure):
            for path in reversed(self.litter):
                self.server.send(self.connection, "DELETE", path).read()
            # A definition that outlived its conversion webhook could never be removed.
            for path in self.litter:
                if "webhooks" in self.case and "/customresourcedefinitions/" in path:
                    self.request_until({"request": f"GET {path}", "until": {"status": 404}})
        for response in self.watches.values():
            response.close()
        for connection in [self.connection, *self.watch_connections]:
            connection.close()
