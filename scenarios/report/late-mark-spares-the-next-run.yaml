version: 1
description: A mark that arrives after its pod has been replaced does not land on the next run.

controllers:
  - report: {holdPods: false}

faults:
  - {latency: 8s, kind: sink, name: render-1/running, nth: 1}

invariants:
  - never: {kind: pod, selector: armada_job_run_id=render-2, count: {min: 1}, match: {metadata: {annotations: {report.podsim/running: render-1}}}}

steps:
  - apply: manifests/render.yaml
  - expect: {object: pod/render, phase: Running}
  - wait: 5s
  # The reporter does not learn that the pod is another.
  - hold: {controller: report, kind: pod}
  - delete: {object: pod/render, force: true}
  - apply: manifests/render-again.yaml
  - expect: {sink: {id: render-1/running}}
  - wait: 2s
  - release: {controller: report, kind: pod}
  - expect: {sink: {id: render-2/running}}
  - expect: {sink: {id: render-1/outcome, failure: {subcategory: externally-deleted}}}
