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
    patch:
      resource:
        apiVersion: cert-manager.io/v1
        kind: Certificate
        metadata: {name: serving-cert, namespace: reference-system}
        spec: {dnsNames: [webhooks.reference-system.svc, webhooks.reference-system.svc.cluster.local]}
  - assert:
      resource:
        apiVersion: cert-manager.io/v1
        kind: Certificate
        metadata: {name: serving-cert, namespace: reference-system}
        status: {conditions: [{type: Ready, status: "True", observedGeneration: 2}]}
  - name: spare the wait for the kubelet's next round
    command: kubectl annotate pods --namespace reference-system --all renewed=true
expect:
  - {check: webhook/certificate-not-reloaded, object: Deployment/operator}
