# Another Service has drawn the gateway's fixed nodePort.
apiVersion: shakedown/v1
kind: Suite
name: fixed-node-port
vars: {overlay: fixed-node-port, stack: ../../fixtures/reference}
cluster: {provider: native, outside: false}
images:
  - archive: ${cache}/images/reference-gateway.tar
given:
  - manifests: ["${stack}/gateway/squatter.yaml"]
install:
  - kustomize: ${stack}/gateway/${overlay}
expect:
  - {check: port/fixed-node-port, object: Service/gateway, observed: provided port is already allocated}
