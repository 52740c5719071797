# KServe v0.20.0 in its serverless mode, on Knative Serving 1.21.1 and Kourier.
apiVersion: shakedown/v1
kind: Suite
name: kserve-serverless
vars:
  releases: https://github.com/kserve/kserve/releases/download
  crds: ${releases}/v0.20.0/helm-chart-kserve-crd-v0.20.0.tgz
  resources: ${releases}/v0.20.0/helm-chart-kserve-resources-v0.20.0.tgz
  runtimes: ${releases}/v0.20.0/helm-chart-kserve-runtime-configs-v0.20.0.tgz
  certManager: https://github.com/cert-manager/cert-manager/releases/download/v1.19.4/cert-manager.yaml
  knative: https://github.com/knative/serving/releases/download/knative-v1.21.1
  kourier: https://github.com/knative-extensions/net-kourier/releases/download/knative-v1.21.0/kourier.yaml
  ingressClass: kourier.ingress.networking.knative.dev
  localRegistries: dev.local
  model: gs://kfserving-examples/models/sklearn/1.0/model
cluster: {provider: kind}
namespace: kserve
given:
  - {name: cert-manager, manifests: ["${certManager}"]}
  - manifests: ["${knative}/serving-core.yaml"]
  - {name: network, manifests: ["${kourier}"]}
install:
  - helm: {chart: "${crds}"}
  - helm: {chart: "${resources}", set: {kserve.controller.gateway.disableIstioVirtualHost: true}}
  - helm: {chart: "${runtimes}", set: {kserve.servingruntime.enabled: true}}
setup:
  - patch: {file: ../knative/settings.yaml, substitute: true}
gateway: {service: kourier-system/kourier, port: 80}
scenarios:
  - name: from-zero
    steps:
      - &model
        apply: {file: iris.yaml, substitute: true}
      - &ready
        timeout: 10m
        assert:
          resource: {kind: InferenceService, metadata: {name: iris}, status: {conditions: [{type: Ready, status: "True"}]}}
      - name: it scales to zero
        assert: {resource: {kind: Pod}, count: 0}
      - name: one request wakes it
        timeout: 2m
        infer: {target: InferenceService/iris, protocols: [v1, v2], input: ../kserve/iris.json, expect: [1, 1]}

  - name: canary
    steps:
      - *model
      - *ready
      # The new revision serves the model under another name, so that a reply tells which one gave it.
      - patch:
          kind: InferenceService
          metadata: {name: iris}
          spec: {predictor: {canaryTrafficPercent: 30, model: {args: [--model_name=canary]}}}
      - timeout: 10m
        assert:
          kind: InferenceService
          metadata: {name: iris}
          status:
            components:
              predictor:
                traffic: [{revisionName: iris-predictor-00002, percent: 30}, {revisionName: iris-predictor-00001, percent: 70}]
      - name: some requests reach the canary
        http: {target: InferenceService/iris, path: /v1/models, json: {models: [canary]}, eventually: true}
      - name: the others reach the first revision
        http: {target: InferenceService/iris, path: /v1/models, json: {models: [iris]}, eventually: true}

waive:
  - check: inference/error-reply
    reason: KServe's model server answers a tensor that does not fill its shape with 500, not 400
