# shakedown snapshot v1
apiVersion: reference.shakedown.test/v1
kind: ModelService
metadata:
  annotations:
    example.test/owner: nobody
    reference.shakedown.test/enable-passthrough: "true"
  name: idle
  namespace: routing
spec:
  replicas: 0
  storageUri: http://models.invalid/model.joblib
