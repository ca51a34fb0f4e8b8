"""Serves the admission and conversion webhooks that the cases describe."""

import base64
import contextlib
import copy
import json
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from server import Object


@dataclass
class CaseWebhooks:
    behaviour_of: Callable[[str], Object]
    calls: list[Object] = field(default_factory=list)


def admit(behaviour: Object, request: Object) -> Object:
    response = {"uid": request["uid"], "allowed": True}
    if "patch" in behaviour and ("unless" not in behaviour or behaviour["unless"] not in json.dumps(request["object"])):
        patch = base64.b64encode(json.dumps(behaviour["patch"]).encode()).decode()
        response |= {"patchType": "JSONPatch", "patch": patch}
    return response


def convert(behaviour: Object, request: Object) -> Object:
    objects = copy.deepcopy(request["objects"])
    for item in objects:
        old, new = (behaviour["field"][v.split("/")[1]] for v in (item["apiVersion"], request["desiredAPIVersion"]))
        item["apiVersion"] = request["desiredAPIVersion"]
        item["metadata"] |= behaviour.get("metadata", {})
        if old in item.get("spec", {}):
            item["spec"][new] = item["spec"].pop(old)
    return {"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects}


class Webhooks(ThreadingHTTPServer):
    """Serves every case's webhooks on loopback, at /NAMESPACE/NAME, with a certificate made for this run."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.by_namespace: dict[str, CaseWebhooks] = {}
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
        leaf = "-addext basicConstraints=critical,CA:FALSE -addext subjectAltName=IP:127.0.0.1"
        with tempfile.TemporaryDirectory() as folder:
            for rest in (
                "-subj /CN=authority -keyout ca.key -out ca.crt -addext keyUsage=critical,keyCertSign",
                f"-subj /CN=webhook -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key {leaf}",
            ):
                subprocess.run(f"{new} {rest}".split(), cwd=folder, check=True, capture_output=True)
            self.tls.load_cert_chain(Path(folder, "tls.crt"), Path(folder, "tls.key"))
            self.authority = base64.b64encode(Path(folder, "ca.crt").read_bytes()).decode()
        self.origin = f"https://127.0.0.1:{self.server_port}"

    def finish_request(self, request: Any, client_address: Any) -> None:
        # An API server hangs up on a slow webhook, and on one whose certificate it does not trust.
        with contextlib.suppress(OSError), self.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


class Handler(BaseHTTPRequestHandler):
    server: Webhooks

    def do_POST(self) -> None:
        _, namespace, name = self.path.split("?")[0].split("/")
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        webhooks = self.server.by_namespace[namespace]
        behaviour = webhooks.behaviour_of(name)
        if not behaviour.get("quiet"):
            webhooks.calls.append({"webhook": name, **review["request"]})
        time.sleep(behaviour.get("delay", 0))
        if behaviour.get("hangUp"):
            return
        respond = convert if review["kind"] == "ConversionReview" else admit
        response = respond(behaviour, review["request"]) | behaviour.get("response", {})
        answer = {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}
        data = behaviour.get("raw", json.dumps(answer)).encode()
        self.send_response(behaviour.get("httpStatus", 200))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass
