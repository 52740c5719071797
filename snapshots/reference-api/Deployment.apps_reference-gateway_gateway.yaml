# shakedown snapshot v1
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: reference-gateway
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: gateway
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: gateway
    spec:
      containers:
      - args:
        - --entrypoints.http.address=:8000
        - --entrypoints.http.transport.lifecycle.gracetimeout=1s
        - --ping.entrypoint=http
        - --providers.kubernetesingress
        - --providers.providersthrottleduration=100ms
        - --experimental.fastproxy=true
        - --global.checknewversion=false
        - --global.sendanonymoususage=false
        image: shakedown.test/reference/gateway:1
        imagePullPolicy: Never
        name: traefik
        ports:
        - containerPort: 8000
          name: http
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /ping
            port: http
            scheme: HTTP
          periodSeconds: 1
          successThreshold: 1
          timeoutSeconds: 10
        resources: {}
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      serviceAccount: gateway
      serviceAccountName: gateway
      terminationGracePeriodSeconds: 30
