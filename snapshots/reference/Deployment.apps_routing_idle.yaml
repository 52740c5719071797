# shakedown snapshot v1
apiVersion: apps/v1
kind: Deployment
metadata:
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
  progressDeadlineSeconds: 600
  replicas: 0
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      reference.shakedown.test/model: idle
  strategy:
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: 25%
    type: RollingUpdate
  template:
    metadata:
      annotations:
        example.test/owner: nobody
        reference.shakedown.test/storage-uri: http://models.invalid/model.joblib
      labels:
        reference.shakedown.test/model: idle
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --model_name
        - idle
        - --model_dir
        - /mnt/models
        image: shakedown.test/reference/model-server:1
        imagePullPolicy: Never
        name: server
        ports:
        - containerPort: 8080
          name: http
          protocol: TCP
        - containerPort: 8081
          name: grpc
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /v1/models/idle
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
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - mountPath: /mnt/models
          name: model
          readOnly: true
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 2
      volumes:
      - emptyDir: {}
        name: model
