# In KServe v0.16.0, the webhook denies every update of an InferenceService that spells its mode RawDeployment, even the
# controller's removal of its own finalizer (kserve#5885). With `--set mode=Standard` it goes.
apiVersion: shakedown/v1
kind: Suite
name: kserve-undeletable
vars:
  kserve: https://github.com/kserve/kserve/releases/download/v0.16.0
  certManager: https://github.com/cert-manager/cert-manager/releases/download/v1.19.4/cert-manager.yaml
  model: gs://kfserving-examples/models/sklearn/1.0/model
  mode: RawDeployment
cluster: {provider: kind}
given:
  - {name: cert-manager, manifests: ["${certManager}"]}
install:
  - manifests: ["${kserve}/kserve.yaml"]
  - manifests: ["${kserve}/kserve-cluster-resources.yaml"]
scenarios:
  - name: iris
    steps:
      - apply: {file: ../kserve/iris.yaml, substitute: true}
      - timeout: 10m
        assert:
          resource: {kind: InferenceService, metadata: {name: iris}, status: {conditions: [{type: Ready, status: "True"}]}}
expect:
  - {check: uninstall/stuck, object: InferenceService/iris, observed: deploymentMode cannot be changed}
