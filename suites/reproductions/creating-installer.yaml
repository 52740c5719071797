# The installer creates where it should apply, and so fails when it is run again.
apiVersion: shakedown/v1
kind: Suite
name: creating-installer
vars: {overlay: creates, stack: ../../fixtures/reference}
cluster: {provider: native, outside: false}
images:
  - archive: ${cache}/images/reference-gateway.tar
install:
  - command: ${stack}/installer/${overlay}.sh
expect:
  - {check: idempotency/already-exists, observed: provided port is already allocated}
