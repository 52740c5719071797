# shakedown snapshot v1
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  namespace: reference-system
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: operator
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: operator
    spec:
      containers:
      - args:
        - operator
        env:
        - name: LISTEN
          value: 0.0.0.0:9443
        - name: INITIALIZER_IMAGE
          value: shakedown.test/reference/operator:1
        - name: SERVER_IMAGE
          value: shakedown.test/reference/model-server:1
        - name: GATEWAY
          value: gateway.reference-gateway.svc.cluster.local.:80
        image: shakedown.test/reference/operator:1
        imagePullPolicy: Never
        name: operator
        ports:
        - containerPort: 9443
          name: webhooks
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: webhooks
            scheme: HTTPS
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
        volumeMounts:
        - mountPath: /certs
          name: certs
          readOnly: true
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      serviceAccount: operator
      serviceAccountName: operator
      terminationGracePeriodSeconds: 30
      volumes:
      - name: certs
        secret:
          defaultMode: 420
          secretName: serving-cert
