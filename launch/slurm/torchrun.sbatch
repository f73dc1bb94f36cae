#!/usr/bin/env bash
# Profiles a job that has one torchrun on each node, and prints its report. With gpuprof and
# torchrun on the PATH:
#
#   sbatch --nodes=2 --gpus-per-node=8 --cpus-per-task=64 torchrun.sbatch train.py [ARG...]
#
# torchrun's options go before the script. The agent's are variables, such as GPUPROF_LABEL.
#SBATCH --job-name=gpuprof
#SBATCH --output=gpuprof-%j.out
#SBATCH --ntasks-per-node=1
set -u
: "${1:?name a script to run}"

master=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
port=$((20000 + SLURM_JOB_ID % 10000)) # jobs may share a node
run=$(mktemp --dry-run "gpuprof-$SLURM_JOB_ID-XXXX") # a job that is requeued keeps its id
srun --kill-on-bad-exit --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    gpuprof-agent --no-summary -o "$run" \
    torchrun --nnodes="$SLURM_JOB_NUM_NODES" --nproc_per_node=gpu \
    --rdzv_backend=c10d --rdzv_endpoint="$master:$port" --rdzv_id="$SLURM_JOB_ID" "$@"
status=$?
gpuprof report "$run"
exit "$status"
