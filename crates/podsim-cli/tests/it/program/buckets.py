"""Has the cloud make a bucket unless it has one, and lists the buckets in the config map `storage`."""

import sys
import time
from urllib.error import URLError
from urllib.request import urlopen

from kubernetes import client, config


def ask_the_cloud(body: bytes | None = None) -> str:
    while True:
        try:
            return str(urlopen(sys.argv[1], body, timeout=300).read().decode().strip())
        except URLError:
            time.sleep(1)


config.load_incluster_config()
api = client.CoreV1Api()
api.read_namespaced_config_map("storage", "default")
buckets = ask_the_cloud() or ask_the_cloud(b"")
api.patch_namespaced_config_map("storage", "default", {"data": {"buckets": buckets}})
