# After the upgrade, a model made before it cannot be edited.
apiVersion: shakedown/v1
kind: Suite
name: upgrade-not-editable
vars: {overlay: stricter-validation, stack: ../../fixtures/reference}
cluster: {provider: native, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
upgradeFrom:
  - kustomize: ${stack}/operator/base
install:
  - kustomize: ${stack}/operator/${overlay}
scenarios:
  - name: old-model
    beforeUpgrade:
      - apply: ${stack}/models/idle.yaml
      - assert:
          resource: {kind: ModelService, status: {conditions: [{type: Ready, status: "True"}]}}
    steps:
      - assert: {resource: {kind: CustomResourceDefinition, metadata: {name: modelservices.reference.shakedown.test}}}
expect:
  - {check: upgrade/old-object-broken, object: ModelService/idle, observed: storageUri must start with}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
