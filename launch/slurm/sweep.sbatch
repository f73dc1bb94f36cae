#!/usr/bin/env bash
# Runs a sweep as steps of one allocation, and prints its report. Ask for the largest size:
#
#   sbatch --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 sweep.sbatch --ranks 4,8,16 -- ./train
#
# The arguments are those of gpuprof-sweep. An MPI program may need SLURM_MPI_TYPE=pmix.
#SBATCH --job-name=gpuprof-sweep
#SBATCH --output=gpuprof-%j.out
set -u
: "${SLURM_JOB_ID:?submit this script with sbatch}"

# Slurm runs a copy of this script, but remembers where the original is.
original=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=//p')
sweep=${original%%share/gpuprof/slurm/sweep.sbatch*}bin/gpuprof-sweep
if [[ ! -x $sweep ]] && ! sweep=$(type -P gpuprof-sweep); then
    echo "sweep.sbatch: gpuprof-sweep is neither installed with this script nor on the PATH" >&2
    exit 1
fi

# For torch.distributed. Each step begins on the first node.
export MASTER_ADDR=${MASTER_ADDR:-$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)}
requeue=${SLURM_RESTART_COUNT:+-r$SLURM_RESTART_COUNT}
exec "$sweep" --output "gpuprof-sweep-$SLURM_JOB_ID$requeue" "$@"
