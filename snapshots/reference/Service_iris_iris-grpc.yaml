# shakedown snapshot v1
apiVersion: v1
kind: Service
metadata:
  annotations:
    traefik.ingress.kubernetes.io/service.serversscheme: h2c
  labels:
    reference.shakedown.test/model: iris
  name: iris-grpc
  namespace: iris
  ownerReferences:
  - apiVersion: reference.shakedown.test/v1
    blockOwnerDeletion: true
    controller: true
    kind: ModelService
    name: iris
spec:
  clusterIP: <allocated>
  clusterIPs:
  - <allocated>
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - port: 80
    protocol: TCP
    targetPort: grpc
  selector:
    reference.shakedown.test/model: iris
  sessionAffinity: None
  type: ClusterIP
