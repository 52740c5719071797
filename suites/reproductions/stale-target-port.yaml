# The webhook server has moved to 9443, and its Service still sends to 443.
apiVersion: shakedown/v1
kind: Suite
name: stale-target-port
vars: {overlay: stale-target-port, stack: ../../fixtures/reference}
cluster: {provider: native, profile: openshift, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
install:
  - kustomize: ${stack}/operator/${overlay}
expect:
  - {check: webhook/target-port, object: Service/webhooks, observed: connection refused}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
