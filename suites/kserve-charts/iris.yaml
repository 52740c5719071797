apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: iris}
spec:
  predictor:
    model:
      modelFormat: {name: sklearn}
      runtime: kserve-sklearnserver
      storageUri: ${model}
      resources: {requests: {cpu: 100m, memory: 256Mi}}
      # An upgrade replaces the pod. The old one serves on until the ingress has heard of that.
      lifecycle: {preStop: {sleep: {seconds: 5}}}
