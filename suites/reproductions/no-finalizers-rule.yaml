# On OpenShift the operator may not give its children a blocking owner reference.
apiVersion: shakedown/v1
kind: Suite
name: no-finalizers-rule
vars: {overlay: no-finalizers-rule, stack: ../../fixtures/reference}
cluster: {provider: native, profile: openshift, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
install:
  - kustomize: ${stack}/operator/${overlay}
scenarios:
  - name: children
    steps:
      - apply: ${stack}/models/idle.yaml
      - name: the operator has tried
        assert:
          resource: {kind: ModelService, status: {conditions: [{type: Ready}]}}
expect:
  - {check: rbac/finalizers, object: ClusterRole/reference-operator, observed: cannot set blockOwnerDeletion}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
