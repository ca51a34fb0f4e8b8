"""Reaches the API server that a kubeconfig names, with the standard library alone."""

import base64
import http.client
import json
import re
import ssl
import tempfile
import urllib.parse
from pathlib import Path
from typing import Any

Object = dict[str, Any]

TIMEOUT = 60  # seconds, for one answer or one read of a watch
JSON = "application/json"


def yaml_scalar(text: str) -> Any:
    if text.startswith('"'):
        return json.JSONDecoder().raw_decode(text)[0]
    if quoted := re.match(r"'((?:[^']|'')*)'", text):
        return quoted[1].replace("''", "'")
    text = re.sub(r"\s+#.*", "", text)
    return {"null": None, "~": None, "true": True, "false": False, "{}": {}, "[]": []}.get(text, text)


def read_yaml(text: str) -> Any:
    """Block mappings, block sequences and one-line scalars: all a kubeconfig needs."""
    lines = [(len(line) - len(line.lstrip()), line.strip()) for line in text.splitlines()]
    lines = [line for line in lines if line[1] not in ("", "---") and not line[1].startswith("#")]
    entry = re.compile(r"""("[^"]*"|'[^']*'|[^\s"'][^:]*):(?:\s+#.*|\s+(.*))?$""")

    def is_item() -> bool:
        return lines[0][1] == "-" or lines[0][1].startswith("- ")

    def block() -> Any:
        indent = lines[0][0]
        if is_item():
            items = []
            while lines and lines[0][0] == indent and is_item():
                line = lines.pop(0)[1]
                if rest := line[1:].lstrip():
                    lines.insert(0, (indent + len(line) - len(rest), rest))
                items.append(block())
            return items
        if not entry.match(lines[0][1]):
            return yaml_scalar(lines.pop(0)[1])
        mapping: Object = {}
        while lines and lines[0][0] == indent and not is_item() and (match := entry.match(lines[0][1])):
            lines.pop(0)
            key = yaml_scalar(match[1])
            if match[2]:
                mapping[key] = yaml_scalar(match[2])
            elif lines and (lines[0][0] > indent or lines[0][0] == indent and is_item()):
                mapping[key] = block()
            else:
                mapping[key] = None
        return mapping

    document = block() if lines else None
    if lines:
        raise ValueError(f"only plain block YAML is understood; stopped at {lines[0][1].split(':')[0][:40]!r}")
    return document


class Server:
    """Address, TLS settings and credentials of a kubeconfig's current context."""

    def __init__(self, path: Path) -> None:
        text = path.read_text()
        config = json.loads(text) if text.lstrip().startswith("{") else read_yaml(text)
        if not isinstance(config, dict):
            raise ValueError("not a kubeconfig")

        def named(kind: str, name: str | None) -> Object:
            for item in config.get(kind + "s") or []:
                if not name or item.get("name") == name:
                    return item.get(kind) or {}
            return {}

        def material(section: Object, key: str) -> bytes | None:
            if section.get(key + "-data"):
                return base64.b64decode(section[key + "-data"])
            return (path.parent / section[key]).read_bytes() if section.get(key) else None

        context = named("context", config.get("current-context"))
        cluster = named("cluster", context.get("cluster")) if context else {}
        user = named("user", context["user"]) if context.get("user") else {}
        self.url = urllib.parse.urlsplit(cluster.get("server") or "")
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise ValueError("the current context names no http:// or https:// server")
        self.host = self.url.hostname
        if self.host not in ("127.0.0.1", "::1", "localhost"):
            raise ValueError("the server must be a throwaway one on loopback")
        self.headers = {"User-Agent": "conformance", "Accept": JSON}
        if token := user.get("token") or (material(user, "tokenFile") or b"").decode().strip():
            self.headers["Authorization"] = f"Bearer {token}"
        self.tls = None
        if self.url.scheme == "https":
            authority = material(cluster, "certificate-authority")
            self.tls = ssl.create_default_context(cadata=authority.decode() if authority else None)
            if cluster.get("insecure-skip-tls-verify") is True:
                self.tls.check_hostname = False
                self.tls.verify_mode = ssl.CERT_NONE
            if certificate := material(user, "client-certificate"):
                with tempfile.NamedTemporaryFile() as pem:
                    pem.write(certificate + b"\n" + (material(user, "client-key") or b""))
                    pem.flush()
                    self.tls.load_cert_chain(pem.name)

    def connect(self) -> http.client.HTTPConnection:
        if self.tls:
            return http.client.HTTPSConnection(self.host, self.url.port, timeout=TIMEOUT, context=self.tls)
        return http.client.HTTPConnection(self.host, self.url.port, timeout=TIMEOUT)

    def send(
        self,
        connection: http.client.HTTPConnection,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: Object | None = None,
    ) -> http.client.HTTPResponse:
        target = self.url.path.rstrip("/") + urllib.parse.quote(path, safe="/?&=,:%")
        typed = {} if body is None else {"Content-Type": JSON}
        headers = self.headers | typed | (headers or {})
        connection.request(method, target, body, {name: text for name, text in headers.items() if text is not None})
        return connection.getresponse()
