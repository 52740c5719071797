# shakedown snapshot v1
apiVersion: v1
kind: Service
metadata:
  name: gateway
  namespace: reference-gateway
spec:
  clusterIP: <allocated>
  clusterIPs:
  - <allocated>
  externalTrafficPolicy: Cluster
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - name: http
    nodePort: 30080
    port: 80
    protocol: TCP
    targetPort: http
  selector:
    app: gateway
  sessionAffinity: None
  type: NodePort
