# shakedown snapshot v1
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    openshift.io/sa.scc.supplemental-groups: <allocated>
    openshift.io/sa.scc.uid-range: <allocated>
  labels:
    kubernetes.io/metadata.name: reference-system
  name: reference-system
spec:
  finalizers:
  - kubernetes
