# shakedown snapshot v1
apiVersion: v1
kind: Service
metadata:
  annotations:
    traefik.ingress.kubernetes.io/service.serversscheme: http
  labels:
    reference.shakedown.test/model: iris
  name: iris-http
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
    targetPort: http
  selector:
    reference.shakedown.test/model: iris
  sessionAffinity: None
  type: ClusterIP
