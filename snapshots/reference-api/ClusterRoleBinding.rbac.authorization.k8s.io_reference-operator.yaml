# shakedown snapshot v1
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reference-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reference-operator
subjects:
- kind: ServiceAccount
  name: operator
  namespace: reference-system
