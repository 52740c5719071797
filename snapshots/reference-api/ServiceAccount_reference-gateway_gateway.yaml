# shakedown snapshot v1
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gateway
  namespace: reference-gateway
