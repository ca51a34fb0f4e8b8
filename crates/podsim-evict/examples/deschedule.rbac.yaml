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
- {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list]}
# Only for priorityThreshold by name, and for metricsUtilization.
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
- {apiGroups: [metrics.k8s.io], resources: [nodes, pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: podsim-evict}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podsim-evict}
subjects:
- {kind: ServiceAccount, name: podsim-evict, namespace: kube-system}
---
# The journal, which keeps the limits across a restart. It is made here, since the right to create
# could not be narrowed to one name.
apiVersion: v1
kind: ConfigMap
metadata: {name: podsim-evict, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: podsim-evict, namespace: kube-system}
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [podsim-evict], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: podsim-evict, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podsim-evict}
subjects:
- {kind: ServiceAccount, name: podsim-evict, namespace: kube-system}
