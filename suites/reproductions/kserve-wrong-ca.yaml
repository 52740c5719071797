# KServe v0.11.1 for Kubeflow asks for the CA of a Certificate in another namespace than the one that it ships.
apiVersion: shakedown/v1
kind: Suite
name: kserve-wrong-ca
vars:
  kserve: https://github.com/kserve/kserve/releases/download/v0.11.1
  certManager: https://github.com/cert-manager/cert-manager/releases/download/v1.19.4/cert-manager.yaml
cluster: {provider: kind, kubernetes: 1.30}
given:
  - {name: cert-manager, manifests: ["${certManager}"]}
  - manifests: [../kserve-kubeflow/kubeflow.yaml]
install:
  - manifests: ["${kserve}/kserve_kubeflow.yaml"]
  - manifests: ["${kserve}/kserve-runtimes.yaml"]
expect:
  - {check: webhook/ca-source-missing, observed: unable to load root certificates}
