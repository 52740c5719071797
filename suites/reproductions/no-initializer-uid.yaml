# In the mesh, the model download has no network unless it runs under the proxy's UID.
apiVersion: shakedown/v1
kind: Suite
name: no-initializer-uid
vars: {overlay: no-initializer-uid, stack: ../../fixtures/reference}
cluster: {provider: native, profile: openshift, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
  - archive: ${cache}/images/reference-store.tar
  - archive: ${cache}/images/reference-model-server.tar
given:
  - kustomize: ${stack}/given
install:
  - kustomize: ${stack}/operator/base
scenarios:
  - name: download
    namespace:
      name: iris
      labels: {mesh.shakedown.test/injection: enabled}
      uidRange: 1000720000/10000
    steps:
      - apply: ${stack}/models/${overlay}.yaml
      - assert:
          resource: {kind: Deployment, metadata: {name: iris}, status: {readyReplicas: 1}}
expect:
  - {check: identity/init-blocked-by-mesh, object: Deployment/iris, observed: cannot download}
waive: [{check: install/needs-cert-manager, reason: the stand-in plays it}]
