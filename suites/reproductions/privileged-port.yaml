# On OpenShift the operator may not listen on port 443.
apiVersion: shakedown/v1
kind: Suite
name: privileged-port
vars: {overlay: privileged-port, stack: ../../fixtures/reference}
cluster: {provider: native, profile: openshift, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
install:
  - kustomize: ${stack}/operator/${overlay}
expect:
  - {check: port/privileged, object: Deployment/operator, observed: permission denied}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
