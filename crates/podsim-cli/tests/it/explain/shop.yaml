apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop, uid: web-uid}
    spec:
      nodeName: node-1
      restartPolicy: Always
      containers: [{name: server, image: "web:1"}]
    status:
      phase: Running
      conditions: [{type: Ready, status: "True"}]
      containerStatuses:
        - name: server
          ready: true
          restartCount: 1
          state: {running: {startedAt: "2026-03-01T08:00:01Z"}}
          lastState:
            terminated: {exitCode: 137, reason: OOMKilled, finishedAt: "2026-03-01T08:00:00Z"}
  - apiVersion: v1
    kind: Pod
    metadata: {name: cart, namespace: shop, uid: cart-uid}
    spec:
      nodeName: node-1
      restartPolicy: Always
      containers: [{name: server, image: "cart:1"}, {name: metrics, image: "metrics:1"}]
    status:
      phase: Running
      containerStatuses:
        - name: metrics
          restartCount: 1
          state:
            terminated:
              exitCode: 2
              reason: Error
              message: |
                panic: port 9090 is in use
                  at café.go:12
        - name: server
          restartCount: 4
          state: {waiting: {reason: CrashLoopBackOff}}
          lastState:
            terminated:
              exitCode: 0
              startedAt: "2026-03-01T09:28:30Z"
              finishedAt: "2026-03-01T09:29:01Z"
  - apiVersion: v1
    kind: Pod
    metadata: {name: db, namespace: data, uid: db-uid}
    spec:
      nodeName: node-2
      restartPolicy: Always
      containers: [{name: db, image: "db:1"}]
    status:
      phase: Running
      conditions: [{type: Ready, status: "False"}]
      containerStatuses: [{name: db, ready: true, state: {running: {}}}]
  - apiVersion: events.k8s.io/v1
    kind: Event
    metadata: {name: cart.1, namespace: shop}
    regarding: {kind: Pod, name: cart, uid: cart-uid, fieldPath: "spec.containers{server}"}
    reason: Killing
    note: Container server failed liveness probe, will be restarted
    deprecatedLastTimestamp: "2026-03-01T09:29:00Z"
  - apiVersion: v1
    kind: Node
    metadata: {name: node-1}
    status:
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata: {name: node-2}
    status:
      conditions: [{type: Ready, status: Unknown, message: Kubelet stopped posting node status.}]
  - apiVersion: storage.example.com/v1
    kind: Node
    metadata: {name: node-2}
