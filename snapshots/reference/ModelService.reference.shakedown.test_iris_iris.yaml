# shakedown snapshot v1
apiVersion: reference.shakedown.test/v1
kind: ModelService
metadata:
  annotations:
    reference.shakedown.test/storage-initializer-uid: "1000720001"
  name: iris
  namespace: iris
spec:
  replicas: 1
  storageUri: http://models.reference-store.svc.cluster.local./iris/model.joblib
