apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
  annotations: {serving.kserve.io/deploymentMode: "${mode}"}
spec:
  predictor:
    model:
      modelFormat: {name: sklearn}
      runtime: kserve-sklearnserver
      storageUri: ${model}
      resources: {requests: {cpu: 100m, memory: 256Mi}}
      ports: [{name: http, containerPort: 8080, protocol: TCP}, {name: grpc, containerPort: 8081, protocol: TCP}]
