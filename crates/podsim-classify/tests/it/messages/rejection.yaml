# Each line is a reason, and then its message.
AdmissionRejected infrastructure replace:
  - "OutOfcpu Node didn't have enough resource: cpu, requested: 64000, used: 0, capacity: 2000"
  - "OutOfexample.com/gpu Node didn't have enough resource: example.com/gpu"
  - "TaintToleration Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate"
  - "NodeAffinity Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"
  - "NodeName Predicate NodeName failed: node(s) didn't match the requested node name"
  - "NodePorts Predicate NodePorts failed: node(s) didn't have free ports for the requested pod ports"
  - "TopologyAffinityError Resources cannot be allocated with Topology locality"
  - "SMTAlignmentError SMT Alignment Error: not enough free physical CPUs: available physical CPUs = 2, requested CPUs = 4, CPUs per core = 2"
  - "UnexpectedAdmissionError Allocate failed due to no healthy devices present, which is unexpected"
  - "InvalidNodeInfo Kubelet cannot get node info."
  - "VolumeAttachmentLimitExceeded Node has reached its volume attachment limit, rejecting pod."
AdmissionRejected configuration change:
  - 'SysctlForbidden forbidden sysctl: "kernel.msgmax" not allowlisted'
  - "AppArmor Cannot enforce AppArmor: AppArmor is not enabled on the host"
  - "PodOSNotSupported Failed to admit pod as the OS field doesn't match node OS"
  - "PodOSSelectorNodeLabelDoesNotMatch Failed to admit pod as the `kubernetes.io/os` label doesn't match node label"
  - "SupplementalGroupsPolicyNotSupported SupplementalGroupsPolicy=Strict is not supported in this node"
  - "PodLevelResourcesNotSupported PodLevelResources feature gate is disabled"
  - "InitContainerRestartPolicyForbidden Init container may not have a non-default restartPolicy"
  - "SMTAlignmentError SMT Alignment Error: requested 3 cpus not multiple cpus per core = 2"
AdmissionRejected unknown unknown:
  - "UnknownReason GeneralPredicates failed due to unknown reason, which is unexpected."
  - "SMTAlignmentError something new"
  - "Novel something new"
NodePressure infrastructure replace:
  - "Evicted The node had condition: [DiskPressure]. "
NodeShutdown disruption replace:
  - "NodeShutdown Pod was rejected as the node is shutting down."
