apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: stable
  annotations: {serving.kserve.io/deploymentMode: "${mode}"}
spec:
  predictor:
    model:
      modelFormat: {name: sklearn}
      runtime: kserve-sklearnserver
      storageUri: ${model}
      resources: {requests: {cpu: 100m, memory: 256Mi}}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: canary
  annotations: {serving.kserve.io/deploymentMode: "${mode}"}
spec:
  predictor:
    model:
      modelFormat: {name: sklearn}
      runtime: kserve-sklearnserver
      storageUri: ${model}
      resources: {requests: {cpu: 100m, memory: 256Mi}}
---
apiVersion: serving.kserve.io/v1alpha1
kind: InferenceGraph
metadata:
  name: split
  annotations: {serving.kserve.io/deploymentMode: "${mode}"}
spec:
  nodes:
    root:
      routerType: Splitter
      steps:
        - {weight: 80, serviceUrl: "http://stable-predictor.${namespace}.svc.cluster.local/v2/models/stable/infer"}
        - {weight: 20, serviceUrl: "http://canary-predictor.${namespace}.svc.cluster.local/v2/models/canary/infer"}
