#!/bin/sh
# The first process of a node, in mount and PID namespaces of its own. It starts in the cluster's directory.
#   node.sh KUBERNETES-BIN CONTAINERD-BIN KUBECONFIG ADDRESS IMAGES
set -eu
PATH=$1:$2:$PATH:/usr/sbin:/sbin

# The kubelet and containerd write below these paths, whatever they are told.
for dir in /run /var/lib /var/log; do mkdir -p "$dir" && mount -t tmpfs node "$dir"; done
mkdir -p kubelet /var/lib/kubelet
mount --bind kubelet /var/lib/kubelet
mount --make-rshared /run
mount --make-rshared /var/lib/kubelet
mountpoint -q /sys/fs/cgroup || mount -t cgroup2 none /sys/fs/cgroup

# It would also change these for the whole machine, unless it finds them as it wants them.
pretend() { echo "$2" >"/run/sysctl.${1##*/}" && mount --bind "/run/sysctl.${1##*/}" "/proc/sys/$1"; }
pretend vm/overcommit_memory 1
pretend vm/panic_on_oom 0
pretend kernel/panic 10
pretend kernel/panic_on_oops 1
pretend kernel/keys/root_maxkeys 1000000
pretend kernel/keys/root_maxbytes 25000000

containerd --config containerd.toml >containerd.log 2>&1 &
until ctr version >/dev/null 2>&1; do sleep 0.2; done
ctr --namespace k8s.io images import "$5"
kubelet --config kubelet.yaml --kubeconfig "$3" --node-ip "$4" --hostname-override node
