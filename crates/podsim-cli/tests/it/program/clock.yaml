version: 1
description: A controller's timer, calendar and stopwatch all keep the cluster's time.
steps:
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: clock}}
  - expect: {object: configmap/clock, match: {data: {date: "2025-01-01T00:00", minutesUp: "0"}}, within: 5s, for: 9m50s}
  - expect: {object: configmap/clock, match: {data: {date: "2025-01-01T00:10", minutesUp: "10"}}, within: 15s}
