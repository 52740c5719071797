# shakedown snapshot v1
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reference-gateway
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reference-gateway
subjects:
- kind: ServiceAccount
  name: gateway
  namespace: reference-gateway
