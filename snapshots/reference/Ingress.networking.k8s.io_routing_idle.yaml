# shakedown snapshot v1
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    reference.shakedown.test/enable-passthrough: "true"
  labels:
    reference.shakedown.test/model: idle
  name: idle
  namespace: routing
  ownerReferences:
  - apiVersion: reference.shakedown.test/v1
    blockOwnerDeletion: true
    controller: true
    kind: ModelService
    name: idle
spec:
  rules:
  - host: idle.routing.models.test
    http:
      paths:
      - backend:
          service:
            name: idle-grpc
            port:
              number: 80
        path: /inference.GRPCInferenceService
        pathType: Prefix
      - backend:
          service:
            name: idle-http
            port:
              number: 80
        path: /
        pathType: Prefix
