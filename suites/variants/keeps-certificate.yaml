# The certificate is renewed, and the webhook server goes on with the old one.
apiVersion: shakedown/v1
kind: Suite
name: keeps-certificate
vars: {overlay: keeps-certificate, stack: ../../fixtures/reference}
cluster: {provider: native, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
install:
  - kustomize: ${stack}/operator/${overlay}
setup:
  - command: sleep 1  # Kubernetes keeps time in whole seconds, and the renewal must come after the server's start.
  - name: have the certificate issued again
    command: kubectl delete secret serving-cert --namespace reference-system
  - assert:
      resource: {kind: Secret, metadata: {name: serving-cert, namespace: reference-system}}
  - name: spare the wait for the kubelet's next round
    command: kubectl annotate pods --namespace reference-system --all renewed=true
expect:
  - {check: webhook/certificate-not-reloaded, object: Deployment/operator}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
