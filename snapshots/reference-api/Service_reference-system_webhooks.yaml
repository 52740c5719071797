# shakedown snapshot v1
apiVersion: v1
kind: Service
metadata:
  name: webhooks
  namespace: reference-system
spec:
  clusterIP: <allocated>
  clusterIPs:
  - <allocated>
  internalTrafficPolicy: Cluster
  ipFamilies:
  - IPv4
  ipFamilyPolicy: SingleStack
  ports:
  - port: 443
    protocol: TCP
    targetPort: webhooks
  selector:
    app: operator
  sessionAffinity: None
  type: ClusterIP
