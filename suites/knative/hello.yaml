apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: hello}
spec:
  template:
    spec:
      containers:
        - image: ${busybox}
          securityContext: {runAsUser: 65534}
          command: [sh, -c, 'echo hello >/tmp/index.html; httpd -p 8080 -h /tmp; trap exit TERM; sleep inf & wait']
