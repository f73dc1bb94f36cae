#!/usr/bin/env bash
# What a new user does, in the root that fresh-debian.sh has made. Arguments go to tests/run.
# shellcheck disable=SC2317 # the stages are called by name
set -euo pipefail
url=file:///srv/gpuprof.git

# The main job, with nothing but the prefix $1.
profile() {
    cd "$(mktemp -d)"
    PATH=$1/bin:$PATH
    mpirun --oversubscribe -np 2 gpuprof-agent -o run "$1/lib/gpuprof/examples/train_cpu" --steps 20
    gpuprof report run | tee report.txt
    grep -q '^2 ranks' report.txt
    grep -q allreduce report.txt
}

# First, while the root has MPI and none of gpuprof's other dependencies.
stage_tarball() {
    sudo apt-get -qq update
    sudo env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends openmpi-bin
    rm -rf unpacked
    mkdir unpacked
    tar -xzf /srv/gpuprof.tar.gz -C unpacked --strip-components=1
    profile ~/unpacked
}

stage_quickstart() {
    cd gpuprof
    launch/quickstart.sh | tee ~/quickstart.txt
    grep -q allreduce ~/quickstart.txt
}

stage_tests() {
    cd gpuprof
    tests/run "$@"
}

stage_install() {
    rm -rf clone installed
    git clone --quiet "$url" clone
    clone/launch/install-dependencies.sh
    cmake -S clone -B clone/build
    cmake --build clone/build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
    cmake --install clone/build --prefix ~/installed
    rm -rf clone
    profile ~/installed
}

cd
[[ -d gpuprof ]] || git clone --quiet "$url"
git -C gpuprof fetch --quiet origin HEAD
git -C gpuprof reset --quiet --hard FETCH_HEAD

results=() failed=0
set +e # a stage ends at its first failure, and the next begins
for stage in ${STAGES:-tarball quickstart tests install}; do
    began=$SECONDS
    (
        set -e
        "stage_$stage" "$@"
    )
    status=$?
    results+=("$stage: status $status, after $((SECONDS - began)) s")
    ((status == 0)) || failed=1
done
printf '%s\n' '' "${results[@]}"
exit "$failed"
