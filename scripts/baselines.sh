# shellcheck shell=bash
# What people do today, for scripts/bench to time. Each runs in the current folder, and checks nothing.

programs=${cache:?}/programs

# What a script would have on its disk already.
prepare_baselines() {
  PATH=$(echo "$programs"/kubectl-1.37*):$(echo "$programs"/kubernetes-helm-4*):$PATH
  export KUBECONFIG=$PWD/kubeconfig KUBECACHEDIR=$PWD/kube-cache
  awk -v RS='\n---\n' -v ORS='\n---\n' '/\nkind: CustomResourceDefinition/' \
    "${SHAKEDOWN_CORPUS:?}/kubeflow/latest/common/cert-manager/base/upstream/cert-manager.yaml" >cert-manager-crds.yaml
  openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  echo 'bench,admin,admin,system:masters' >tokens.csv
}

apply_twice() {
  kubectl apply --server-side --filename cert-manager-crds.yaml
  kubectl create namespace kubeflow
  for _ in 1 2; do
    kubectl apply --server-side --force-conflicts "${@/#/--filename=}" || true
  done
}

# helm_twice VALUE CHART...: the calls that shakedown makes for these charts, less those under other names. No
# webhook's server runs, so the webhooks go once they are installed, or the next chart would be rejected.
helm_twice() {
  local chart index flags=(--namespace kserve --set "$1")
  kubectl apply --server-side --filename cert-manager-crds.yaml
  for chart in "${@:2}"; do
    helm template "${chart##*/}" "$chart" "${flags[@]}" --include-crds || return
  done
  for _ in 1 2; do
    for chart in "${@:2}"; do
      helm upgrade --install "${chart##*/}" "$chart" "${flags[@]}" --create-namespace || return
      [[ $chart != *resources ]] || kubectl delete --all validatingwebhookconfigurations,mutatingwebhookconfigurations
    done
  done
  for ((index = $#; index > 1; index--)); do
    chart=${!index}
    helm uninstall "${chart##*/}" --namespace kserve || return
  done
}

# on_bare_server MINOR COMMAND...
on_bare_server() {
  local etcd server path=("$programs"/etcd-3.4*/etcd "$programs/kubernetes-server-$1".*/kube-apiserver)
  [ "$1" != 1.37 ] || path=("$programs"/etcd-3.7*/etcd "$programs/kube-apiserver-$1".*/kube-apiserver)
  rm -rf etcd-data certs kubeconfig kube-cache
  "${path[0]}" --data-dir etcd-data &>/dev/null &
  etcd=$!
  "${path[1]}" --etcd-servers http://127.0.0.1:2379 --cert-dir certs \
    --bind-address 127.0.0.1 --advertise-address 192.0.2.1 --endpoint-reconciler-type none --allow-privileged \
    --service-cluster-ip-range 10.96.0.0/16 --authorization-mode RBAC --token-auth-file tokens.csv \
    --service-account-{,signing-}key-file=accounts.key --service-account-issuer https://bench &>/dev/null &
  server=$!
  kubectl config set-cluster bench --server https://127.0.0.1:6443 --insecure-skip-tls-verify
  kubectl config set-credentials bench --token bench
  kubectl config set-context bench --cluster bench --user bench
  kubectl config use-context bench
  until kubectl get --raw /readyz; do
    kill -0 "$server" || return
    sleep 0.2
  done
  "${@:2}"
  kill -KILL "$server" "$etcd"
  wait "$server" "$etcd" || true
}

create_kind_cluster() {
  kind create cluster --name bench --config "${root:?}/fixtures/bench-kind.yaml" \
    ${SHAKEDOWN_KIND_IMAGE:+--image "$SHAKEDOWN_KIND_IMAGE"} "$@"
}

# on_kind COMMAND...
on_kind() {
  local status=0
  rm -rf kubeconfig kube-cache
  create_kind_cluster --quiet || return
  "$@" || status=$?
  kind delete cluster --name bench
  return "$status"
}

# The reference suite's iris scenario by hand: load, install, ask the model, and install again. With no cert-manager
# to be had, openssl makes one certificate for all webhooks.
serve_iris() {
  local stack=${root:?}/fixtures/reference image bundle part node port
  for image in "$cache"/images/reference-*.tar; do
    kind load image-archive --name bench "$image" || return
  done
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout tls.key -out tls.crt -subj /CN=webhooks \
    -addext subjectAltName=DNS:webhooks.reference-system.svc,DNS:injector.reference-mesh.svc
  bundle=$(base64 -w0 tls.crt)
  kubectl apply --server-side --filename cert-manager-crds.yaml
  for part in given:reference-mesh .:reference-system; do
    kubectl kustomize "$stack/${part%:*}" | sed "s/^\(.*\)clientConfig:\$/&\n    caBundle: $bundle/" >stack.yaml
    kubectl apply --server-side --filename stack.yaml
    kubectl --namespace "${part#*:}" create secret tls serving-cert --cert tls.crt --key tls.key
    kubectl rollout status daemonset,deployment --namespace "${part#*:}" --timeout 5m || return
  done
  kubectl wait deployment --all --all-namespaces --for condition=Available --timeout 5m || return
  kubectl create namespace iris
  kubectl label namespace iris mesh.shakedown.test/injection=enabled
  kubectl annotate namespace iris openshift.io/sa.scc.uid-range=1000720000/10000
  timeout 60 sh -c "until kubectl apply --namespace iris --filename '$stack/models/base.yaml'; do sleep 1; done" || return
  kubectl wait --namespace iris modelservice/iris --for condition=Ready --timeout 5m || return
  node=$(kubectl get nodes --output 'jsonpath={.items[0].status.addresses[0].address}')
  port=$(kubectl get service --namespace reference-gateway gateway --output 'jsonpath={.spec.ports[0].nodePort}')
  curl --fail --noproxy '*' --connect-to "::$node:$port" --json "@$stack/models/iris-input.json" \
    "$(kubectl get --namespace iris modelservice/iris --output 'jsonpath={.status.url}')/v1/models/iris:predict" || return
  kubectl apply --server-side --filename stack.yaml
}

# It exits with 1 for findings and for errors alike, so its output tells whether it got through.
kube_linter() {
  { "$cache/go/kube-linter/kube-linter" lint "$1" 2>&1 || true; } | grep -E 'found [0-9]+ lint errors|No lint errors'
}
