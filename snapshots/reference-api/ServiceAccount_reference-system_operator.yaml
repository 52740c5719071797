# shakedown snapshot v1
apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
  namespace: reference-system
