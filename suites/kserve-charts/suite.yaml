# KServe v0.20.0 from its three charts: a fresh install, and an upgrade from v0.19.0 while a model answers.
apiVersion: shakedown/v1
kind: Suite
name: kserve-charts
vars:
  releases: https://github.com/kserve/kserve/releases/download
  crds: ${releases}/v0.20.0/helm-chart-kserve-crd-v0.20.0.tgz
  resources: ${releases}/v0.20.0/helm-chart-kserve-resources-v0.20.0.tgz
  runtimes: ${releases}/v0.20.0/helm-chart-kserve-runtime-configs-v0.20.0.tgz
  previousCrds: ${releases}/v0.19.0/helm-chart-kserve-crd-v0.19.0.tgz
  previousResources: ${releases}/v0.19.0/helm-chart-kserve-resources-v0.19.0.tgz
  previousRuntimes: ${releases}/v0.19.0/helm-chart-kserve-runtime-configs-v0.19.0.tgz
  certManager: https://github.com/cert-manager/cert-manager/releases/download/v1.19.4/cert-manager.yaml
  ingress: https://raw.githubusercontent.com/kubernetes/ingress-nginx/controller-v1.15.1/deploy/static/provider/kind/deploy.yaml
  model: gs://kfserving-examples/models/sklearn/1.0/model
cluster: {provider: kind}
namespace: kserve
given:
  - {name: cert-manager, manifests: ["${certManager}"]}
  - {name: ingress, manifests: ["${ingress}", ../kserve/ingress-class.yaml]}
upgradeFrom:
  - helm: {chart: "${previousCrds}"}
  - helm: {chart: "${previousResources}", set: &standard {kserve.controller.deploymentMode: Standard}}
  - helm: {chart: "${previousRuntimes}", set: &runtimes {kserve.servingruntime.enabled: true}}
install:
  - helm: {chart: "${crds}"}
  - helm: {chart: "${resources}", set: *standard}
  - helm: {chart: "${runtimes}", set: *runtimes}
gateway: {service: ingress-nginx/ingress-nginx-controller, port: 80}
scenarios:
  - name: iris
    beforeUpgrade:
      - apply: {file: iris.yaml, substitute: true}
      - timeout: 10m
        assert:
          resource: {kind: InferenceService, metadata: {name: iris}, status: {conditions: [{type: Ready, status: "True"}]}}
      - &answers
        infer: {target: InferenceService/iris, protocols: [v1, v2], input: ../kserve/iris.json, expect: [1, 1], eventually: true}
    steps:
      # This changes the autoscaler and not the Deployment, whose generation is the one that KServe calls observed.
      - patch: {kind: InferenceService, metadata: {name: iris}, spec: {predictor: {maxReplicas: 2, scaleTarget: 90}}}
      - assert: {kind: HorizontalPodAutoscaler, metadata: {name: iris-predictor}, spec: {maxReplicas: 2}}
      - timeout: 10m
        assert:
          resource: {kind: InferenceService, metadata: {name: iris}, status: {conditions: [{type: Ready, status: "True"}]}}
          fresh: false
      - *answers

waive:
  - check: inference/error-reply
    reason: KServe's model server answers a tensor that does not fill its shape with 500, not 400
