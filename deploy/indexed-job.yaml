# Runs a suite's matrix as one pod a shard. Each pod starts its own control planes, and needs no privilege and no
# access to the cluster that it runs on. Put the suite and its files in the ConfigMap first, which holds 1 MiB: name
# larger manifests by URL.
#   kubectl create configmap shakedown-suite --from-file=FOLDER
# The reports stay on the claim, where merge-job.yaml joins them.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shakedown-reports
spec:
  # To spread the pods over several nodes, make this ReadWriteMany and remove the affinity below.
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: shakedown
spec:
  completionMode: Indexed
  # Keep this equal to --shard below. Each pod takes its own number from JOB_COMPLETION_INDEX.
  completions: 2
  parallelism: 2
  # A shard with findings fails the Job, and does not stop the others.
  backoffLimitPerIndex: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {job-name: shakedown}}}
      securityContext:
        runAsNonRoot: true
        # Remove this on OpenShift, which chooses its own.
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shakedown
          # What the Dockerfile builds, under the name that you pushed it as.
          image: shakedown
          args: [run, /suite/suite.yaml, --shard, "2", --report-dir, "/reports/shard-$(JOB_COMPLETION_INDEX)"]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: suite, mountPath: /suite}
            - {name: reports, mountPath: /reports}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: suite, configMap: {name: shakedown-suite}}
        - {name: reports, persistentVolumeClaim: {claimName: shakedown-reports}}
        - {name: tmp, emptyDir: {medium: Memory}}
