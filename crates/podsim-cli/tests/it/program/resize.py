"""Grows the config map `disk` to the size that `request` asks for, and says so on the request.

As it stands, a crash between the two writes loses the second for good. `--mended` looks at each.
"""

import sys
import time

from kubernetes import client, config


def reconcile(api: client.CoreV1Api, mended: bool) -> None:
    maps = {item.metadata.name: item.data for item in api.list_namespaced_config_map("default").items}
    if "request" not in maps or "disk" not in maps:
        return
    size = maps["request"]["size"]
    is_too_small = maps["disk"]["size"] != size
    if is_too_small:
        print(f"growing the disk to {size}", flush=True)
        api.patch_namespaced_config_map("disk", "default", {"data": {"size": size}})
    if is_too_small or (mended and maps["request"].get("granted") != size):
        api.patch_namespaced_config_map("request", "default", {"data": {"granted": size}})


def main() -> None:
    config.load_kube_config()
    api = client.CoreV1Api()
    while True:
        reconcile(api, mended="--mended" in sys.argv)
        time.sleep(0.2)


if __name__ == "__main__":
    main()
