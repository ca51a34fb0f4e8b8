version: 1
description: A pod gets no address until its ConfigMap volume can be mounted; a volume that nothing mounts is not waited for.

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: proxy}
      spec:
        volumes:
          - {name: routes, configMap: {name: routes}}
          - {name: unused, secret: {secretName: never-made}}
        containers: [{name: proxy, image: "proxy:1", volumeMounts: [{name: routes, mountPath: /etc/routes}]}]
  - expect:
      object: pod/proxy
      status: ContainerCreating
      match: {status: {podIP: null}}
      event: {reason: FailedMount, message: '*"routes" : configmap "routes" not found'}
      for: 10s
  - apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: routes}}
  - expect: {object: pod/proxy, ready: true, within: 10s}
