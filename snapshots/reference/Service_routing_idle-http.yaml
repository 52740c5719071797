# shakedown snapshot v1
apiVersion: v1
kind: Service
metadata:
  annotations:
    traefik.ingress.kubernetes.io/service.serversscheme: http
  labels:
    reference.shakedown.test/model: idle
  name: idle-http
  namespace: routing
  ownerReferences:
  - apiVersion: reference.shakedown.test/v1
    blockOwnerDeletion: true
    controller: true
    kind: ModelService
    name: idle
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
    reference.shakedown.test/model: idle
  sessionAffinity: None
  type: ClusterIP
