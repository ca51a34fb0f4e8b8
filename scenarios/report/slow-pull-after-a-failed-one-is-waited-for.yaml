version: 1
description: A pull that failed once and is now under way is no reason to fail, but one that keeps failing is.

behaviors:
  - {match: {image: "render:*"}, pull: {fails: unreachable, times: 1, takes: 1m}}
  - {match: {image: "encode:*"}, pull: {fails: notFound}}

controllers:
  - report: {pendingChecks: {enabled: true}}

invariants:
  - never: {sink: {id: render-1/outcome}}

steps:
  - apply: [manifests/render.yaml, manifests/encode.yaml]
  - expect: {sink: {run: encode-1, type: failed, failure: {check: pull-failed}}, within: 2m}
  - expect: {sink: {run: render-1, type: running}}
