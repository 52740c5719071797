# Knative Serving 1.21.1 behind Kourier.
apiVersion: shakedown/v1
kind: Suite
name: knative
vars:
  knative: https://github.com/knative/serving/releases/download/knative-v1.21.1
  kourier: https://github.com/knative-extensions/net-kourier/releases/download/knative-v1.21.0/kourier.yaml
  ingressClass: kourier.ingress.networking.knative.dev
  localRegistries: dev.local
  busybox: busybox:1.37
cluster: {provider: kind}
install:
  - manifests: ["${knative}/serving-core.yaml"]
  - {name: network, manifests: ["${kourier}"]}
setup:
  - patch: {file: settings.yaml, substitute: true}
gateway: {service: kourier-system/kourier, port: 80}
scenarios:
  - name: from-zero
    steps:
      - apply: {file: hello.yaml, substitute: true}
      - assert:
          apiVersion: serving.knative.dev/v1
          kind: Service
          metadata: {name: hello}
          status: {conditions: [{type: Ready, status: "True"}]}
      - name: it answers
        http: {target: Service.serving.knative.dev/hello, path: /, contains: hello, eventually: true}
      - name: it scales to zero
        assert: {resource: {kind: Pod}, count: 0}
      - name: one request wakes it
        http: {target: Service.serving.knative.dev/hello, path: /, contains: hello}

# True findings about this release.
waive:
  - check: install/crd-in-same-stage
    reason: serving-core.yaml repeats the CRDs, and Knative's manual has users apply serving-crds.yaml first
  - check: upgrade/blocks-drain
    reason: the budgets want 80% of one replica, and the manual has production clusters run more
  - check: port/not-listening
    object: Service/knative-serving/*
    reason: metrics (9090) and internal TLS (8112) are off by default, and the Services have their ports all the same
  - check: idempotency/conflict
    object: "*WebhookConfiguration/*webhook.serving.knative.dev"
    reason: the webhook rewrites the rules that it is shipped with, so a second server-side apply needs --force-conflicts
