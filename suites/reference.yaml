# The healthy reference stack, through every phase. scripts/setup builds its images.
apiVersion: shakedown/v1
kind: Suite
name: reference
cluster: {provider: native, outside: false}
images:
  - archive: ${cache}/images/reference-operator.tar
  - archive: ${cache}/images/reference-gateway.tar
  - archive: ${cache}/images/reference-store.tar
  - archive: ${cache}/images/reference-model-server.tar
given:
  - kustomize: ../fixtures/reference/given
install:
  - kustomize: ../fixtures/reference
gateway: {service: reference-gateway/gateway, nodePort: true}
scenarios:
  - name: iris
    tags: [inference]
    namespace:
      name: iris
      labels: {mesh.shakedown.test/injection: enabled}
      uidRange: 1000720000/10000
    steps:
      - apply: ../fixtures/reference/models/base.yaml
      - assert:
          resource: {kind: ModelService, metadata: {name: iris}, status: {conditions: [{type: Ready, status: "True"}]}}
      - name: the model came through the mesh
        assert:
          resource:
            kind: Pod
            spec:
              initContainers: [{name: storage-initializer, securityContext: {runAsUser: 1000720001}}]
              containers: [{name: mesh-proxy, securityContext: {runAsUser: 1000720001}}]
      - infer:
          target: ModelService/iris
          protocols: [v1, v2, v2-binary, grpc]
          input: ../fixtures/reference/models/iris-input.json
          expect: [1, 1]
  - name: routing
    namespace: {name: routing}
    steps:
      - apply: ../fixtures/reference/models/idle.yaml
      - name: only the routing annotation reaches the Ingress
        assert:
          resource:
            kind: Ingress
            metadata: {name: idle, annotations: {reference.shakedown.test/enable-passthrough: "true"}}
          that: size(object.metadata.annotations) == 1
  - name: validation
    steps:
      - reject:
          resource: {apiVersion: reference.shakedown.test/v1, kind: ModelService, metadata: {name: empty}, spec: {}}
          message: storageUri is required
snapshots:
  dir: ../snapshots/reference
  ignore:
    - object: Namespace/*  # Only these differ between the profiles.
waive:
  - check: inference/error-reply
    reason: kserve 0.21 answers a tensor that does not fill its shape with 500, not 400
  - check: install/needs-cert-manager
    reason: like KServe it expects cert-manager on the cluster, which the stand-in plays here
