# All that the watcher may do.
apiVersion: v1
kind: Namespace
metadata: {name: report-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: report, namespace: report-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: report}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  # Nodes are only for the debug payload.
  - apiGroups: [""]
    resources: [events, nodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: report}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: report}
subjects:
  - {kind: ServiceAccount, name: report, namespace: report-system}
---
# The outbox, where events wait whose pod is gone.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: report-outbox, namespace: report-system}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: report-outbox, namespace: report-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: report-outbox}
subjects:
  - {kind: ServiceAccount, name: report, namespace: report-system}
