version: 1
description: While an old instance's exec is on its way, the new one does not lend the pod again.

controllers: [recycle]
faults:
  - {secondInstance: 1m, verb: patch, kind: pod, during: 30s.., nth: 3}
  - {latency: 9s, verb: create, kind: pod, subresource: exec, nth: 1}

steps:
  - apply: [../../crates/podsim-recycle/deploy/crds.yaml, manifests/pool.yaml, manifests/a.yaml]
  - annotate: {object: pool/pool, set: {sandbox.opensandbox.io/restart-config: '{"retryInterval":"2s"}'}}
  - expect: {kind: pod, selector: recycle.podsim/sandbox=a, ready: true, as: lent}
  - apply: manifests/b.yaml
  - wait: {until: 30s}
  - delete: bsbx/a
  - expect: {object: pod/$lent, match: {metadata: {labels: {recycle.podsim/sandbox: b}}}}
  - expect: {object: pod/$lent, ready: true, restarts: 1, within: 0s, for: 1m}
