SandboxFailed configuration change:
  - 'failed to start sandbox "9f": runc create failed: unable to start container process: container init was OOM-killed (memory limit too low?): unknown'
  - 'container create failed: the memory limit could be too low: read from the init process'
  - 'pod set memory limit 1 too low; should be at least 12582912 bytes'
  - 'error during container init: failed to write sysctl net.core.somaxconn = "x": invalid argument'
  - 'error during container init: open /proc/sys/net/core/rmem_max: no such file or directory: unknown'
  - 'failed to construct FQDN from pod hostname and cluster domain, FQDN a.b.svc is too long'
  - 'failed to setup network for sandbox "41": get cni namespace options: reading pod bandwidth annotations: resource is unreasonably small (< 1kbit)'
  - "can't set `spec.hostUsers: false`, RuntimeClass handler \"a\" does not support user namespaces"
SandboxFailed configuration wait:
  - 'runtimeclass.node.k8s.io "kata" not found'
  - 'failed to setup network for sandbox "41": plugin type="multus" failed (add): cannot find a network-attachment-definition (lan) in namespace (shop)'
  - 'cannot load seccomp profile "/var/lib/kubelet/seccomp/a.json": open /var/lib/kubelet/seccomp/a.json: no such file or directory'
SandboxFailed infrastructure wait:
  - 'failed to setup network for sandbox "41": plugin type="bridge" failed (add): failed to allocate for range 0: no IP addresses available in range set'
  - 'failed to setup network for sandbox "41": plugin type="a" failed (add): exec: "iptables": executable file not found in $PATH'
  - 'failed to create pod network sandbox k8s_web(41): open /proc/sys/net/ipv6/conf/all/forwarding: no such file or directory'
  - 'failed to get sandbox image "r/pause:3": failed to resolve reference "r/pause:3": r/pause:3: not found'
  - 'failed to reserve sandbox name "web_shop_1_0": name "web_shop_1_0" is reserved for "41"'
  - 'rpc error: code = DeadlineExceeded desc = context deadline exceeded'
SandboxFailed infrastructure replace:
  - 'mkdir /var/log/pods/a: no space left on device'
  - 'open /run/systemd/resolve/resolv.conf: no such file or directory'
SandboxFailed unknown unknown:
  - 'unable to get OCI runtime for sandbox "41": no runtime for "nvidia" is configured'
  - 'the widget is upside down'
