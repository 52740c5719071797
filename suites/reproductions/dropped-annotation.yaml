# The routing annotation does not reach the top level of the child.
apiVersion: shakedown/v1
kind: Suite
name: dropped-annotation
vars: {overlay: dropped-annotation, stack: ../../fixtures/reference}
cluster: {provider: native, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
install:
  - kustomize: ${stack}/operator/${overlay}
scenarios:
  - name: routing
    steps:
      - apply: ${stack}/models/idle.yaml
      - assert:
          resource: {kind: ModelService, status: {conditions: [{type: Ready, status: "True"}]}}
      - assert:
          resource:
            kind: Ingress
            metadata: {name: idle, annotations: {reference.shakedown.test/enable-passthrough: "true"}}
        timeout: 8s  # The Ingress is written before the model is ready.
expect:
  - {check: scenario/step-failed, observed: enable-passthrough}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
