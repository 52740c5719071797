# KServe's published configuration asks for the class `istio`. Giving that name to ingress-nginx leaves the release unchanged.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: istio}
spec: {controller: k8s.io/ingress-nginx}
