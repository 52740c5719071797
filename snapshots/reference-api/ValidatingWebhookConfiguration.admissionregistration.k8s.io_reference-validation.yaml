# shakedown snapshot v1
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: reference-system/serving-cert
  name: reference-validation
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    caBundle: <certificate>
    service:
      name: webhooks
      namespace: reference-system
      path: /validate-model-service
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: validate.reference.shakedown.test
  namespaceSelector: {}
  objectSelector: {}
  rules:
  - apiGroups:
    - reference.shakedown.test
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - modelservices
    scope: "*"
  sideEffects: None
  timeoutSeconds: 10
