# Requests fail while the gateway is replaced.
apiVersion: shakedown/v1
kind: Suite
name: upgrade-outage
vars: {overlay: no-surge, stack: ../../fixtures/reference}
cluster: {provider: native, outside: false}
images:
  - archive: ${cache}/images/reference-gateway.tar
upgradeFrom:
  - kustomize: ${stack}/gateway/base
install:
  - kustomize: ${stack}/gateway/${overlay}
gateway: {service: reference-gateway/gateway, nodePort: true}
scenarios:
  - name: ping
    beforeUpgrade:
      - http: {url: "http://${gateway}/ping", eventually: true}
    steps:
      - http: {url: "http://${gateway}/ping", eventually: true}
expect:
  - {check: upgrade/outage}
