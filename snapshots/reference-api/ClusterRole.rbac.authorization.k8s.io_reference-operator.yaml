# shakedown snapshot v1
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reference-operator
rules:
- apiGroups:
  - reference.shakedown.test
  resources:
  - modelservices/finalizers
  verbs:
  - update
- apiGroups:
  - reference.shakedown.test
  resources:
  - modelservices
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - reference.shakedown.test
  resources:
  - modelservices/status
  verbs:
  - patch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
