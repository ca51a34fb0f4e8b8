"""Grows the config map `disk` to the size that `request` asks for, with only the standard library."""

import json
import os
import ssl
import time
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
TLS = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
HEADERS = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": "application/merge-patch+json"}
MAPS = f"/api/v1/namespaces/{(ACCOUNT / 'namespace').read_text()}/configmaps"


def call(method: str, path: str, body: Any = None) -> HTTPResponse:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    connection = HTTPSConnection(host, port, context=TLS, timeout=330)
    connection.request(method, MAPS + path, body and json.dumps(body), HEADERS)
    answer = connection.getresponse()
    if answer.status != 200:
        raise HTTPException(f"{method} {path}: {answer.status}")
    return answer


def reconcile() -> str:
    """Returns the version that it has seen."""
    listed = json.load(call("GET", ""))
    maps = {item["metadata"]["name"]: item["data"] for item in listed["items"]}
    if "request" in maps and "disk" in maps:
        for name, key in ("disk", "size"), ("request", "granted"):
            if maps[name].get(key) != maps["request"]["size"]:
                call("PATCH", f"/{name}", {"data": {key: maps["request"]["size"]}}).close()
    return str(listed["metadata"]["resourceVersion"])


while True:
    try:
        with call("GET", f"?watch=true&timeoutSeconds=300&resourceVersion={reconcile()}") as events:
            events.readline()
    except (OSError, HTTPException) as error:
        print(error)
        time.sleep(5)
