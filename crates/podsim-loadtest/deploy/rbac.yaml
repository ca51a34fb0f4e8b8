# All that the load-test controller may do. It makes its namespaces itself, so the role is cluster-wide.
apiVersion: v1
kind: Namespace
metadata: {name: loadtest-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: loadtest, namespace: loadtest-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: loadtest}
rules:
  - apiGroups: [kangal.hellofresh.com]
    resources: [loadtests]
    verbs: [get, list, watch, delete]
  # `finalizers` is for owner references with `blockOwnerDeletion`.
  - apiGroups: [kangal.hellofresh.com]
    resources: [loadtests/status, loadtests/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch, create]
  # It lists only their metadata, but RBAC cannot say so.
  - apiGroups: [""]
    resources: [configmaps, secrets, services, persistentvolumeclaims]
    verbs: [list, create]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, create, patch]
  # To say why a pod has missed its deadline, and whether one that is gone was cut short.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: loadtest}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: loadtest}
subjects:
  - {kind: ServiceAccount, name: loadtest, namespace: loadtest-system}
