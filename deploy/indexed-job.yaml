# Runs a suite's matrix as one pod a shard. Each pod starts its own control planes, and needs no privilege and no
# access to the cluster that it runs on. Put the suite and its files in the ConfigMap first:
#   kubectl create configmap shakedown-suite --from-file=FOLDER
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
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shakedown
          # Your own image, with the program as its entry point, a shell, and a numeric user.
          image: shakedown
          args: [run, /suite/suite.yaml, --shard, "2", --report-dir, /tmp/report]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: suite, mountPath: /suite}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: suite, configMap: {name: shakedown-suite}}
        - {name: tmp, emptyDir: {medium: Memory}}
