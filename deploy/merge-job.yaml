# Joins the reports of indexed-job.yaml, once that has ended, into the claim's folder `merged`. Its log is the verdict.
apiVersion: batch/v1
kind: Job
metadata:
  name: shakedown-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: merge
          image: shakedown
          command: [sh, -c, shakedown merge /reports/shard-* --report-dir /reports/merged]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: reports, mountPath: /reports}]
      volumes: [{name: reports, persistentVolumeClaim: {claimName: shakedown-reports}}]
