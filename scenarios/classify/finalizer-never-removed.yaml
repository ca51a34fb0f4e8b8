version: 1
description: A pod that a finalizer holds shows as completed, and is diagnosed as stuck a minute later.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, finalizers: [example.com/backup]}
      spec:
        containers: [{name: web, image: "web:1"}]
  - expect: {object: pod/web, ready: true}
  - delete: pod/web
  - expect: {object: pod/web, status: Completed, diagnosis: {fault: none}, for: 50s}
  - expect:
      object: pod/web
      status: Completed
      diagnosis: {cause: StuckTerminating, fault: configuration, retry: change}
      within: 20s
  - patch: {object: pod/web, type: merge, with: {metadata: {finalizers: null}}}
  - expect: {object: pod/web, absent: true}
