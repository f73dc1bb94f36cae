#!/usr/bin/env bash
# Installs the dependencies, builds gpuprof, profiles the example trainer, and prints the report.
# Arguments go to the trainer: try --slow-rank 1, or --no-overlap.
set -euo pipefail
cd "$(dirname "$0")/.."

launch/install-dependencies.sh
cmake -S . -B build --log-level=NOTICE >&2
cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2

gpus=$(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU' || true)
if ((gpus > 0)) && [[ -x build/examples/train ]]; then
    trainer=train ranks=$gpus
else
    ((gpus == 0)) || echo "There is a GPU, but no CUDA toolkit with NCCL; using the CPU." >&2
    trainer=train_cpu ranks=$(($(nproc) < 4 ? $(nproc) : 4))
fi
((ranks > 1)) || ranks=2

mkdir -p build/runs
run=$(mktemp -d "build/runs/$trainer-XXXX")
launcher=(mpirun --oversubscribe --bind-to none -np "$ranks")
((EUID != 0)) || launcher+=(--allow-run-as-root)
job=("${launcher[@]}" build/bin/gpuprof-agent --no-summary -o "$run" "build/examples/$trainer" "$@")
printf '\n$ %s\n' "${job[*]}" >&2
"${job[@]}" >&2
echo >&2
build/bin/gpuprof report "$run"
