# shellcheck shell=sh
# Process 1 of a native node: builds the node's root and network, then only reaps.
# Runs in new namespaces. Arguments: the run's folder, the image store, then folders to show read-only.
set -eu
umask 022
read -r pid _ </proc/self/stat
run=$1 store=$2
shift 2
cd "$run"

# The node sees the host's programs and settings, and nothing that it writes reaches the host.
mkdir -p changes root
mount -t tmpfs changes changes
mount --bind root root
cd root
mkdir -p dev etc proc run sys usr var/log var/lib/containerd
mkdir -p -m 1777 tmp
ln -s ../run var/run
for folder in bin sbin lib lib64 usr etc; do
  if [ -L "/$folder" ]; then
    cp -P "/$folder" .
  elif [ -d "/$folder" ]; then
    mkdir -p "$folder" "../changes/$folder" "../changes/$folder.work"
    mount -t overlay -o "lowerdir=/$folder,upperdir=../changes/$folder,workdir=../changes/$folder.work" overlay "$folder"
  fi
done
rm -rf etc/cni
cp -R --remove-destination ../etc/. etc
mount -t proc proc proc
mount -t tmpfs -o mode=755 run run
mount -t sysfs sys sys
mount --rbind /sys/fs/cgroup sys/fs/cgroup
mount --rbind /dev dev
mount -t tmpfs shm dev/shm
mount --bind "$store" var/lib/containerd
for folder in "$@"; do
  mkdir -p ".$folder"
  mount --bind -o ro "$folder" ".$folder"
done
mkdir -p ".$run"
mount --bind "$run" ".$run"

# The kubelet would write these for the whole host, so it is shown the values that it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  echo "${setting#*=}" >"../changes/${setting##*/}"
  mount --bind "../changes/${setting##*/}" "proc/sys/${setting%=*}"
done

pivot_root . .
umount -l .
cd "$run"
mount --make-rshared /

echo "$NODE_NAME" >/proc/sys/kernel/hostname
echo 1 >/proc/sys/net/ipv4/ip_forward
ip -batch network.ip
iptables-restore network.rules

echo "$pid" >sandbox.draft
mv sandbox.draft sandbox.pid
exec ./pause
