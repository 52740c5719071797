# Faults that only running pods show.
apiVersion: shakedown/v1
kind: Suite
name: careless-pods
cluster: {provider: native, profile: openshift, profileExempt: [unconfined], outside: false}
images:
  - archive: ${cache}/images/busybox.tar
install:
  - manifests: [../../fixtures/reference/careless-pods.yaml]
expect:
  - {check: identity/runs-as-root, object: Deployment/root, observed: sleep has UID 0}
  - {check: identity/image-user, object: Deployment/image-user, observed: image will run as root}
  - {check: identity/arbitrary-uid, object: Deployment/home, observed: Permission denied}
  - {check: install/pod-fails, object: Deployment/crash, observed: /etc/app.conf}
  - {check: port/loopback, object: Deployment/loopback, observed: "listens on 127.0.0.1:8080"}
  - {check: port/not-listening, object: Service/elsewhere, observed: ":8081"}
