Unschedulable configuration change:
  - "3 node(s) didn't match Pod's node affinity/selector"
  - "1 node(s) didn't match Pod's node affinity/selector, 2 node(s) didn't satisfy plugin(s) [NodeAffinity]"
  - "1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }, 2 node(s) didn't match Pod's node affinity/selector"
  - "3 node(s) had taint {pool: gpu}, that the pod didn't tolerate"
  - "3 node(s) didn't match pod topology spread constraints (missing required label)"
Unschedulable configuration wait:
  - 'persistentvolumeclaim "data" not found'
Unschedulable infrastructure wait:
  - "1 Insufficient cpu, 2 node(s) didn't match Pod's node affinity/selector"
  - "1 Too many pods, 2 node(s) had untolerated taint(s)"
  - "1 Insufficient example.com/affinity, 2 node(s) had a bad day"
  - "3 node(s) were unschedulable"
  - "3 node(s) didn't match pod anti-affinity rules"
  - "3 node(s) didn't satisfy existing pods anti-affinity rules"
  - "3 node(s) didn't match pod topology spread constraints"
  - "3 node(s) didn't have free ports for the requested pod ports"
  - "3 node(s) had untolerated taint {node.kubernetes.io/not-ready: }"
  - "3 node(s) had untolerated taint {node.cloudprovider.kubernetes.io/uninitialized: true}"
  - "3 node(s) had untolerated taint {node.cilium.io/agent-not-ready: true}"
  - "3 node(s) had untolerated taint {ToBeDeletedByClusterAutoscaler: 1740823200}"
  - "3 node(s) had untolerated taint {karpenter.sh/disrupted: }"
  - "pod has unbound immediate PersistentVolumeClaims"
  - 'waiting for ephemeral volume controller to create the persistentvolumeclaim "web-data"'
Unschedulable unknown wait:
  - "3 node(s) didn't match pod affinity rules"
Unschedulable unknown unknown:
  - "3 node(s) had untolerated taint(s)"
  - "1 node(s) had untolerated taint(s), 2 node(s) didn't match Pod's node affinity/selector"
  - "3 node(s) didn't match PersistentVolume's node affinity"
  - "3 node(s) had volume node affinity conflict"
  - "1 node(s) had a selector of their own, 2 node(s) didn't match Pod's node affinity/selector"
