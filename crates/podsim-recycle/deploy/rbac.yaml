# All that the pool controller may do. For one namespace, bind the role with a RoleBinding instead.
apiVersion: v1
kind: Namespace
metadata: {name: recycle-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: recycle, namespace: recycle-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: recycle}
rules:
  - apiGroups: [sandbox.opensandbox.io]
    resources: [pools]
    verbs: [get, list, watch]
  - apiGroups: [sandbox.opensandbox.io]
    resources: [pools/status]
    verbs: [patch]
  # `delete` is for `expireTime`.
  - apiGroups: [sandbox.opensandbox.io]
    resources: [batchsandboxes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  # Only for the Restart strategy. A WebSocket starts with a GET.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: recycle}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: recycle}
subjects:
  - {kind: ServiceAccount, name: recycle, namespace: recycle-system}
