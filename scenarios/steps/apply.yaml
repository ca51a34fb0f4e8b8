version: 1
description: A second apply removes what the first set and it lacks, and keeps what others have set.

steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: fast, colour: red}}
  - wait: 1s
  - patch: {object: configmap/settings, with: {data: {owner: ops}}}
  - wait: 1s
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: slow}}
  - expect: {object: cm/settings, match: {data: {mode: slow, colour: null, owner: ops}}}
  - wait: 1s
  # On the server, a field that someone else has set is a conflict.
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {owner: dev}}
    serverSide: true
    refused: 409
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mode: slow, size: big}}
    serverSide: true
  - expect: {object: cm/settings, match: {data: {size: big, owner: ops}}}
