#!/usr/bin/env bash
# Run a one-node Slurm cluster on loopback, with all its files in DIR, until this script is ended.
#
#   scripts/local_slurm.sh DIR &
#   export SLURM_CONF=DIR/slurm.conf    # once DIR/ready exists
#
# It needs root and Debian's slurmctld, slurmd, slurm-client and munge. It has no GPUs, so submit
# with hydra.launcher.gpus_per_node=null.
set -euo pipefail

dir=$(realpath -m "${1:?usage: local_slurm.sh DIR}")
mkdir -p "$dir/state" "$dir/spool"
rm -f "$dir/ready"
export SLURM_CONF="$dir/slurm.conf"

free_port() {
  python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

cat > "$SLURM_CONF" <<CONF
ClusterName=local
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=64000
PartitionName=local Nodes=localhost Default=YES MaxTime=INFINITE State=UP
CONF

daemons=()
stop() {
  scancel --full --signal=KILL --partition=local 2> /dev/null || true
  for _ in $(seq 20); do
    [ -z "$(squeue --noheader --states=running,completing 2> /dev/null)" ] && break
    sleep 0.5
  done
  kill "${daemons[@]}" 2> /dev/null || true
  wait
}
trap stop EXIT
trap 'exit 0' INT TERM

(umask 077 && head -c 128 /dev/urandom > "$dir/munge.key")
munged --foreground --force --socket "$dir/munge.socket" --key-file "$dir/munge.key" \
  --pid-file "$dir/munge.pid" --seed-file "$dir/munge.seed" > "$dir/munge.log" 2>&1 &
daemons+=($!)
slurmctld -D > "$dir/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D -N localhost > "$dir/slurmd.log" 2>&1 &
daemons+=($!)

for _ in $(seq 60); do
  if [ "$(sinfo --noheader --format=%t 2> /dev/null)" = idle ]; then
    touch "$dir/ready"
    echo "Ready: export SLURM_CONF=$SLURM_CONF"
    wait -n
    exit 1
  fi
  sleep 0.5
done
echo "Slurm did not start: see the logs in $dir" >&2
exit 1
