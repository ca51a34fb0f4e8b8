apiVersion: v1
kind: ServiceAccount
metadata: {name: podsim-evict, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: podsim-evict}
rules:
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [nodes, namespaces], verbs: [list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
# Only for protectedStorageClasses, priorityThreshold by name, and metricsUtilization.
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [list]}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
- {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: podsim-evict}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podsim-evict}
subjects:
- {kind: ServiceAccount, name: podsim-evict, namespace: kube-system}
