# shakedown snapshot v1
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
  namespace: reference-system
spec:
  selfSigned: {}
