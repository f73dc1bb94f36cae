#!/usr/bin/env bash
# Profiles a job that has one task for each GPU, and prints its report. With gpuprof on the PATH:
#
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 tasks.sbatch ./train [ARG...]
#
# The agent's options go before the program. An MPI program may need SLURM_MPI_TYPE=pmix.
#SBATCH --job-name=gpuprof
#SBATCH --output=gpuprof-%j.out
set -u
: "${1:?name a program to run}"

run=$(mktemp --dry-run "gpuprof-$SLURM_JOB_ID-XXXX") # a job that is requeued keeps its id
# Some releases of srun do not inherit this from sbatch.
srun --kill-on-bad-exit ${SLURM_CPUS_PER_TASK:+--cpus-per-task="$SLURM_CPUS_PER_TASK"} \
    gpuprof-agent --no-summary -o "$run" "$@"
status=$?
gpuprof report "$run"
exit "$status"
