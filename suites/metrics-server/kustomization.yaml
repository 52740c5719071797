resources:
  - https://github.com/kubernetes-sigs/metrics-server/releases/download/v0.9.0/components.yaml
# The kubelets of kind sign their own certificates.
patches:
  - target: {kind: Deployment}
    patch: '[{op: add, path: /spec/template/spec/containers/0/args/-, value: --kubelet-insecure-tls}]'
