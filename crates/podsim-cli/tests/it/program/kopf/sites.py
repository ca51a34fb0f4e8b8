from collections.abc import Callable
from typing import Any

import kopf
from kubernetes import client


def create(call: Callable[..., object], child: dict[str, Any]) -> None:
    kopf.adopt(child, strict=True)
    call(child["metadata"]["namespace"], child)


@kopf.on.create("sites.example.com")
def publish(name: str, spec: kopf.Spec, **_: Any) -> None:
    create(client.CoreV1Api().create_namespaced_config_map, {"data": {"index.html": spec["page"]}})
    labels = {"site": name}
    server = {"name": "server", "image": "nginx:1", "volumeMounts": [{"name": "page", "mountPath": "/srv"}]}
    pod = {"containers": [server], "volumes": [{"name": "page", "configMap": {"name": name}}]}
    servers = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    create(client.AppsV1Api().create_namespaced_deployment, {"spec": servers})
