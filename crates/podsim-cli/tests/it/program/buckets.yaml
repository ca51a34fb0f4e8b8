version: 1
description: A bucket that the cloud made before a crash is found again, and no second one is made.
faults: [{crash: before, verb: patch, nth: 1, down: 1m}]
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: storage}}
  - expect: {object: configmap/storage, match: {data: null}, for: 2m59s}
  - expect: {object: configmap/storage, match: {data: {buckets: "bucket-00:02"}}, within: 10s}
