# One inject-ca-from annotation names the wrong namespace.
apiVersion: shakedown/v1
kind: Suite
name: wrong-ca-namespace
vars: {overlay: wrong-ca-namespace, stack: ../../fixtures/reference}
cluster: {provider: native, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
install:
  - kustomize: ${stack}/operator/${overlay}
expect:
  - {check: webhook/ca-source-missing, observed: unable to load root certificates}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
