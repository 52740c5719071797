# shellcheck shell=sh
# Takes a run's containers and image names out of the store in $1. Runs as process 1 of new namespaces.
set -eu
store=$1
mount -t tmpfs run /run
cat >/run/containerd.toml <<TOML
version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
TOML
containerd --config /run/containerd.toml --root "$store/root" --log-level error &
until [ -S /run/containerd/containerd.sock ]; do
  kill -0 $!
  sleep 0.01
done

export CONTAINERD_NAMESPACE=k8s.io
ctr containers list --quiet | xargs -r ctr containers delete
# containerd 2 keeps sandboxes apart from containers, and would load them again.
if ctr sandboxes list >/run/sandboxes 2>/dev/null; then
  sed '1d; s/ .*//' /run/sandboxes | xargs -r ctr sandboxes remove --force 2>/dev/null || true
fi
xargs -r ctr images delete <"$store/used" 2>/dev/null
# Deleting a lease is the one way to have the garbage collected now.
ctr leases create >/dev/null
ctr leases list --quiet | xargs ctr leases delete --sync
kill $!
wait
rm -rf "$store/root/io.containerd.grpc.v1.cri" "$store/used"
