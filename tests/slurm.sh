#!/usr/bin/env bash
# Run a command beside a one-node Slurm that has its own mounts, processes and network (loopback only). Needs root.
set -euo pipefail
if [ "${1:-}" != --inside ]; then
    exec unshare --net --mount --pid --fork --mount-proc --kill-child bash "$0" --inside "$@"
fi
shift

ip link set lo up
ip address add 127.0.0.2/8 dev lo  # Slurm's resolver wants an address besides 127.0.0.1.
mount -t tmpfs -o mode=755 none /etc/slurm
mount -t tmpfs -o mode=755 none /run
state=/run/slurm-test
mkdir -p /run/munge "$state"/{controller,node}

(umask 077 && head -c 128 /dev/urandom > "$state/munge.key")
munged --force --key-file "$state/munge.key" --log-file "$state/munge.log" --seed-file "$state/munge.seed"

node=$(hostname -s)
cat > /etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/node.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SchedulerParameters=batch_sched_delay=0
NodeName=$node NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=main Nodes=$node Default=YES State=UP
CONF
slurmctld
slurmd
for _ in $(seq 100); do
    [ "$(sinfo --noheader --format %T 2>/dev/null)" = idle ] && break
    sleep 0.2
done
"$@"
