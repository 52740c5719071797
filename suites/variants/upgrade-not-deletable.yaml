# After the upgrade, a model made before it cannot be deleted.
apiVersion: shakedown/v1
kind: Suite
name: upgrade-not-deletable
vars: {overlay: validates-deletion, stack: ../../fixtures/reference}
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
  - {check: upgrade/old-object-broken, object: ModelService/idle, observed: storageUri is required}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
