# shakedown snapshot v1
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: reference-system/serving-cert
  name: reference-mutation
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    caBundle: <certificate>
    service:
      name: webhooks
      namespace: reference-system
      path: /default-model-service
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: default.reference.shakedown.test
  namespaceSelector: {}
  objectSelector: {}
  reinvocationPolicy: Never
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
- admissionReviewVersions:
  - v1
  clientConfig:
    caBundle: <certificate>
    service:
      name: webhooks
      namespace: reference-system
      path: /inject-storage-initializer
      port: 443
  failurePolicy: Fail
  matchPolicy: Equivalent
  name: pods.reference.shakedown.test
  namespaceSelector: {}
  objectSelector:
    matchExpressions:
    - key: reference.shakedown.test/model
      operator: Exists
  reinvocationPolicy: Never
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: "*"
  sideEffects: None
  timeoutSeconds: 10
