version: 1
description: Deletion with a shorter grace period, by force, and leaving orphans.

behaviors:
  - runs: [{onTerm: ignore}]

steps:
  - apply: manifests/web.yaml
  - expect: {object: deploy/web, match: {status: {availableReplicas: 2}}}
  - delete: {object: deploy/web, cascade: orphan}
  - expect: {kind: replicaset, match: {metadata: {ownerReferences: null}}}
  - delete: {kind: replicaset, cascade: orphan}
  - expect: {kind: pod, ready: true, count: 2, for: 5s}
  - delete: {kind: pod, limit: 1, gracePeriod: 5s}
  - delete: {kind: pod, limit: 1, force: true}  # The first is terminating, so this picks the other.
  - expect: {kind: pod, status: Terminating, count: 1, for: 5s, within: 0s}
  - expect: {kind: pod, absent: true, within: 5s}
