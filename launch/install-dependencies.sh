#!/usr/bin/env bash
# Installs what gpuprof's build needs on Debian or Ubuntu, and any further packages named.
# The CUDA toolkit and NCCL are left to the machine, since they must suit its driver.
set -euo pipefail

packages=(
    build-essential cmake pkg-config openmpi-bin libopenmpi-dev libzmq3-dev libsodium-dev
    libprotobuf-c-dev protobuf-c-compiler libzstd-dev zlib1g-dev libyajl-dev libsqlite3-dev
    libncurses-dev libmicrohttpd-dev libcsv-dev uthash-dev "$@"
)

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Assuming that it has the equivalents of: ${packages[*]}" >&2
    exit 0
fi

missing=()
for package in "${packages[@]}"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
        missing+=("$package")
done
((${#missing[@]})) || exit 0

as_root=()
if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
        echo "Ask an administrator to install: ${missing[*]}" >&2
        exit 1
    fi
    as_root=(sudo)
fi
echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get -qq update >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "${missing[@]}" >&2
