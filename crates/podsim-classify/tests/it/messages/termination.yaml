NodeShutdown disruption replace:
  - Pod was terminated in response to imminent node shutdown.
NodePressure infrastructure replace:
  - "The node was low on resource: memory. Threshold quantity: 100Mi, available: 50Mi. "
  - "The node was low on resource: ephemeral-storage. Container app was using 1Gi, request is 0, has larger consumption of ephemeral-storage. "
Preempted disruption replace:
  - Pod was preempted by Kubelet to accommodate a critical pod.
Disrupted disruption replace:
  - Something new.
