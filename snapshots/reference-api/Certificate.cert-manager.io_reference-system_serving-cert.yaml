# shakedown snapshot v1
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: serving-cert
  namespace: reference-system
spec:
  dnsNames:
  - webhooks.reference-system.svc
  issuerRef:
    kind: Issuer
    name: self-signed
  secretName: serving-cert
