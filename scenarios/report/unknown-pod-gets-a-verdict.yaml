version: 1
description: A pod whose phase stays Unknown fails, and is forced out with a note that it would not stop.

controllers:
  - report: {pendingChecks: {deadlineForUnknown: 10s}, stuckTerminatingAfter: 5s, killAfter: 5s}

steps:
  - apply: manifests/render.yaml
  - expect: {sink: {type: running}}
  - stopNode: node-1
  - patch: {object: pod/render, subresource: status, with: {status: {phase: Unknown}}}
  - expect: {sink: {type: failed, failure: {check: unknown, diagnosis: {cause: NodeLost}}}, within: 15s}
  - expect: {sink: {type: debugInfo, debug: {trigger: stuckTerminating}}}
  - expect: {object: pod/render, absent: true}
