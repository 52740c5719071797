# Faults that only a running operator shows.
apiVersion: shakedown/v1
kind: Suite
name: careless-operator
vars: {overlay: careless, stack: ../../fixtures/reference}
cluster: {provider: native, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
install:
  - kustomize: ${stack}/operator/${overlay}
scenarios:
  - name: model
    steps:
      - apply: ${stack}/models/idle.yaml
      - assert:
          resource: {kind: ModelService, status: {conditions: [{type: Ready}]}}
expect:
  - {check: webhook/path-not-served, observed: could not find the requested resource}
  - {check: webhook/mutation-not-idempotent, object: MutatingWebhookConfiguration/reference-mutation}
  - {check: idempotency/restless-controller, object: ModelService/idle}
  - {check: rbac/refused, object: ServiceAccount/operator, observed: cannot patch resource "ingresses"}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
