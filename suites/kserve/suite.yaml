# The published KServe, serving standard deployments behind ingress-nginx.
apiVersion: shakedown/v1
kind: Suite
name: kserve
vars:
  kserve: https://github.com/kserve/kserve/releases/download/v0.16.0
  certManager: https://github.com/cert-manager/cert-manager/releases/download/v1.19.4/cert-manager.yaml
  ingress: https://raw.githubusercontent.com/kubernetes/ingress-nginx/controller-v1.15.1/deploy/static/provider/kind/deploy.yaml
  model: gs://kfserving-examples/models/sklearn/1.0/model
  mode: Standard
cluster: {provider: kind}
apply: server-side
given:
  - {name: cert-manager, manifests: ["${certManager}"]}
  - {name: ingress, manifests: ["${ingress}", ingress-class.yaml]}
install:
  - manifests: ["${kserve}/kserve.yaml"]
  - manifests: ["${kserve}/kserve-cluster-resources.yaml"]
gateway: {service: ingress-nginx/ingress-nginx-controller, port: 80}
scenarios:
  - name: iris
    tags: [predictor]
    steps:
      - apply: {file: iris.yaml, substitute: true}
      - timeout: 10m
        assert:
          resource: {kind: InferenceService, metadata: {name: iris}, status: {conditions: [{type: Ready, status: "True"}]}}
      - name: infer by the published address
        infer:
          target: InferenceService/iris
          protocols: [v1, v2, v2-binary]
          input: iris.json
          expect: [1, 1]
          eventually: true
      - name: infer at the Service, as the ingress takes gRPC only over TLS
        infer:
          service: iris-predictor
          model: iris
          port: 80
          grpcPort: 8081
          protocols: [v2, grpc]
          input: iris.json
          expect: [1, 1]

  - name: rejections
    tags: [webhook]
    steps:
      - name: the schema refuses a wrong type
        reject:
          message: expected numeric
          resource: {kind: InferenceService, metadata: {name: typed}, spec: {predictor: {minReplicas: one}}}
      - name: the webhook refuses a name that starts with a digit
        reject:
          message: must consist of lower case alphanumeric characters
          resource:
            kind: InferenceService
            metadata: {name: 1ris}
            spec: {predictor: {model: {modelFormat: {name: sklearn}, storageUri: "${model}"}}}
      - name: the webhook refuses a graph without a root
        reject:
          message: root node not found
          resource:
            kind: InferenceGraph
            metadata: {name: rootless}
            spec: {nodes: {other: {routerType: Sequence, steps: [{serviceName: iris}]}}}

  # A standard deployment has no canaryTrafficPercent, so a graph splits the traffic.
  - name: canary
    tags: [graph]
    steps:
      - apply: {file: canary.yaml, substitute: true}
      - timeout: 10m
        assert:
          resource: {kind: InferenceService, metadata: {name: stable}, status: {conditions: [{type: Ready, status: "True"}]}}
      - timeout: 10m
        assert:
          resource: {kind: InferenceService, metadata: {name: canary}, status: {conditions: [{type: Ready, status: "True"}]}}
      # The graph says Ready as soon as its Deployment has any condition, so that is asked instead.
      - timeout: 10m
        assert: {kind: Deployment, metadata: {name: split}, status: {availableReplicas: 1}}
      - name: most requests reach the stable model
        http:
          service: split
          body: &request {inputs: [{name: input-0, datatype: FP32, shape: [1, 4], data: [6.8, 2.8, 4.8, 1.4]}]}
          json: {model_name: stable, outputs: [{data: [1]}]}
          eventually: true
      - name: some reach the canary
        http: {service: split, body: *request, json: {model_name: canary, outputs: [{data: [1]}]}, eventually: true}

  # In a mesh, the download has a network only under the proxy's UID, which on OpenShift differs by namespace.
  - name: initializer-uid
    tags: [predictor]
    namespace: {uidRange: 1000720000/10000}
    steps:
      - apply: {file: annotated.yaml, substitute: true}
      - name: the model was downloaded under the UID that the annotation names
        timeout: 10m
        assert:
          kind: Pod
          spec: {initContainers: [{name: storage-initializer, securityContext: {runAsUser: 1000720001}}]}
          status: {initContainerStatuses: [{name: storage-initializer, state: {terminated: {exitCode: 0}}}]}

  - name: annotations
    tags: [predictor]
    namespace: {uidRange: 1000720000/10000}
    steps:
      - apply: {file: annotated.yaml, substitute: true}
      - name: an annotation reaches the pods
        assert: {kind: Pod, metadata: {annotations: &passed {serving.knative.openshift.io/enablePassthrough: "true"}}}
      - name: it reaches the Ingress too
        timeout: 10m
        assert: {kind: Ingress, metadata: {name: annotated, annotations: *passed}}

# True findings about this release.
waive:

  - check: install/crd-in-same-stage
    object: LLMInferenceServiceConfig
    reason: kserve.yaml holds them beside their CRD, so a first plain kubectl apply leaves them to the second file
  - check: port/loopback
    object: Deployment/llmisvc-controller-manager
    reason: its metrics listen on loopback with no proxy in front, so they cannot be scraped; serving is not affected
  - check: rbac/finalizers
    object: ClusterRole/kserve-localmodelnode-agent-role
    reason: the agent could not make its download Jobs on OpenShift, and runs only on nodes that are labelled for it
  - check: resilience/drift
    reason: the release does not make a deleted Service or autoscaler again by itself
  - check: inference/error-reply
    reason: KServe's model server answers a tensor that does not fill its shape with 500, not 400
  - check: identity/fixed-uid
    object: Deployment/llmisvc-controller-manager
    when: profile == 'openshift'
    reason: it asks for UID 1000, so OpenShift refuses it; InferenceServices do not need it
  - check: identity/scc
    object: DaemonSet/kserve-localmodelnode-agent
    when: profile == 'openshift'
    reason: the model cache needs a hostPath, and so a constraint that the release does not ship
