version: 1
description: A disk grows twice, and its request says so.
faults: all
steps:
  - apply:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: request}, data: {size: "15"}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: disk}, data: {size: "10"}}
  - expect: {object: configmap/request, match: {data: {granted: "15"}}}
  - patch: {object: configmap/request, with: {data: {size: "20"}}}
  - expect: {object: configmap/request, match: {data: {granted: "20"}}}
  - expect: {object: configmap/disk, match: {data: {size: "20"}}}
