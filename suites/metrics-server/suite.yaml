# metrics-server, an aggregated API.
apiVersion: shakedown/v1
kind: Suite
name: metrics-server
cluster: {provider: kind}
install:
  - {name: metrics-server, kustomize: .}
scenarios:
  - name: usage
    steps:
      - name: the node's usage is served
        assert:
          resource: {apiVersion: metrics.k8s.io/v1beta1, kind: NodeMetrics}
          that: has(object.usage.cpu) && has(object.usage.memory)
      - name: so is that of its own pod
        assert:
          apiVersion: metrics.k8s.io/v1beta1
          kind: PodMetrics
          metadata: {namespace: kube-system}
          containers: [{name: metrics-server}]
