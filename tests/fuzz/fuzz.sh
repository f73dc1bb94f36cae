#!/usr/bin/env bash
# Builds one fuzz target with libFuzzer, and runs it: fuzz.sh batch|run|ring [SECONDS]
# Its corpus, and any input that fails, are kept in build/fuzz/TARGET.
set -euo pipefail
cd "$(dirname "$0")/../.."
target=${1:?name a target: batch, run or ring}
build=build/fuzz

cmake -S . -B "$build" -DCMAKE_C_COMPILER=clang -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -g' \
    -DGPUPROF_CUDA=OFF -DGPUPROF_TESTS=ON -DGPUPROF_SANITIZE=ON -DGPUPROF_FUZZ=ON --log-level=WARNING
cmake --build "$build" --parallel "$(nproc)" --target "fuzz_$target"

mkdir -p "$build/$target/corpus"
inputs=("$build/$target/corpus" "$build/tests/fuzz/seeds" -max_len=16384)
[[ $target != ring ]] || inputs=("$build/$target/corpus" -max_len=2048)
OMP_NUM_THREADS=1 "$build/tests/fuzz/fuzz_$target" "${inputs[@]}" -max_total_time="${2:-300}" \
    -timeout=30 -rss_limit_mb=2048 -artifact_prefix="$build/$target/" -print_final_stats=1
