apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: annotated
  annotations:
    serving.kserve.io/deploymentMode: ${mode}
    serving.kserve.io/storage-initializer-uid: "1000720001"
    serving.knative.openshift.io/enablePassthrough: "true"
spec:
  predictor:
    model:
      modelFormat: {name: sklearn}
      runtime: kserve-sklearnserver
      storageUri: ${model}
      resources: {requests: {cpu: 100m, memory: 256Mi}}
