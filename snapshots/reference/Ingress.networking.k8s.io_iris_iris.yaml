# shakedown snapshot v1
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  labels:
    reference.shakedown.test/model: iris
  name: iris
  namespace: iris
  ownerReferences:
  - apiVersion: reference.shakedown.test/v1
    blockOwnerDeletion: true
    controller: true
    kind: ModelService
    name: iris
spec:
  rules:
  - host: iris.iris.models.test
    http:
      paths:
      - backend:
          service:
            name: iris-grpc
            port:
              number: 80
        path: /inference.GRPCInferenceService
        pathType: Prefix
      - backend:
          service:
            name: iris-http
            port:
              number: 80
        path: /
        pathType: Prefix
