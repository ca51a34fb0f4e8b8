version: 1
description: A Service's slice shows its pod unready, ready, terminating and gone, and goes with the Service.

behaviors:
  - match: {pod: web}
    runs: [{readyAfter: 15s, onTerm: {exitAfter: 5s}}]

steps:
  - apply:
      - apiVersion: v1
        kind: Service
        metadata: {name: web}
        spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
      - apiVersion: v1
        kind: Pod
        metadata: {name: web, labels: {app: web}}
        spec:
          containers: [{name: app, image: "app:1", readinessProbe: {tcpSocket: {port: 8080}}}]
  - expect:
      kind: endpointslice
      selector: kubernetes.io/service-name=web
      match: {ports: [{port: 8080}], endpoints: [{conditions: {ready: false}}]}
  - expect:
      kind: endpointslice
      selector: kubernetes.io/service-name=web
      match: {endpoints: [{nodeName: node-1, conditions: {ready: true}}]}
  - expect: {object: endpoints/web, match: {subsets: [{addresses: [{targetRef: {name: web}}]}]}}
  - delete: pod/web
  - expect:
      kind: endpointslice
      selector: kubernetes.io/service-name=web
      match: {endpoints: [{conditions: {ready: false, serving: true, terminating: true}}]}
  - expect: {object: endpoints/web, match: {subsets: null}, within: 0s}
  - expect:
      kind: endpointslice
      selector: kubernetes.io/service-name=web
      match: {endpoints: null}
  - delete: service/web
  - expect: {kind: endpointslice, selector: kubernetes.io/service-name=web, absent: true}
  - expect: {object: endpoints/web, absent: true}
