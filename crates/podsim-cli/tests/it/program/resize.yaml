version: 1
description: A controller grows a disk that is too small, and notes the new size on its request.

# The script asks five times a second, which makes ten minutes of rest costly.
invariants: [{settles: 1m}]

steps:
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: request}, data: {size: "15"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: disk}, data: {size: "10"}}
  - expect: {object: configmap/disk, match: {data: {size: "15"}}, within: 1m}
  - expect: {object: configmap/request, match: {data: {granted: "15"}}, within: 15s}
