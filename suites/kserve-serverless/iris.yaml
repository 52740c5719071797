apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
  # Without this, Knative's proxies cut off a reply to a POST now and then.
  annotations: {features.knative.dev/http-full-duplex: Enabled}
spec:
  predictor:
    minReplicas: 0
    maxReplicas: 1
    model:
      modelFormat: {name: sklearn}
      runtime: kserve-sklearnserver
      storageUri: ${model}
      resources: {requests: {cpu: 100m, memory: 256Mi}}
