# KServe v0.11.2 as Kubeflow installs it: the release that mends reproductions/kserve-wrong-ca.yaml.
apiVersion: shakedown/v1
kind: Suite
name: kserve-kubeflow
vars:
  kserve: https://github.com/kserve/kserve/releases/download/v0.11.2
  certManager: https://github.com/cert-manager/cert-manager/releases/download/v1.19.4/cert-manager.yaml
  ingress: https://raw.githubusercontent.com/kubernetes/ingress-nginx/controller-v1.15.1/deploy/static/provider/kind/deploy.yaml
  model: gs://kfserving-examples/models/sklearn/1.0/model
  mode: RawDeployment
# From 1.31 on, the placeholder CA of its CRD is refused in a second install.
cluster: {provider: kind, kubernetes: 1.30}
apply: server-side
given:
  - {name: cert-manager, manifests: ["${certManager}"]}
  - {name: ingress, manifests: ["${ingress}", ../kserve/ingress-class.yaml]}
  - manifests: [kubeflow.yaml]
install:
  - manifests: ["${kserve}/kserve_kubeflow.yaml"]
  - manifests: ["${kserve}/kserve-runtimes.yaml"]
gateway: {service: ingress-nginx/ingress-nginx-controller, port: 80}
scenarios:
  - name: iris
    steps:
      - apply: {file: ../kserve/iris.yaml, substitute: true}
      - timeout: 10m
        assert:
          resource: {kind: InferenceService, metadata: {name: iris}, status: {conditions: [{type: Ready, status: "True"}]}}
      - infer: {target: InferenceService/iris, protocols: [v1, v2], input: ../kserve/iris.json, expect: [1, 1], eventually: true}

# True findings about this release.
waive:
  - check: idempotency/ca-overwritten
    reason: it ships a placeholder caBundle, which a second install puts over the injected CA until cert-manager acts again
  - check: idempotency/aggregated-rules
    object: ClusterRole/kubeflow-kserve-admin
    reason: it ships empty rules, which Kubernetes fills in again at once
  - check: webhook/no-readiness-probe
    object: Deployment/kserve-controller-manager
    reason: the release has none, so requests are refused for a moment after each start
  - check: idempotency/not-stored
    object: CustomResourceDefinition/inferenceservices.serving.kserve.io
    reason: it ships `preserveUnknownFields`, which is never stored, so a GitOps tool shows the CRD as out of sync
  - check: resilience/drift
    reason: the release does not make a deleted Service again by itself
  - check: inference/error-reply
    reason: KServe's model server answers a tensor that does not fill its shape with 500, not 400
