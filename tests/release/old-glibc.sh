#!/usr/bin/env bash
# Usage: old-glibc.sh ROOT TARBALL
# Profiles the CPU example with the tarball, in a root that has only glibc 2.28, a shell and Open
# MPI, all from conda-forge. Needs root and micromamba. ROOT is made if it is missing.
set -euo pipefail
if (($# != 2 || EUID != 0)); then
    echo "Usage, as root: $0 ROOT TARBALL" >&2
    exit 2
fi

# Whatever is mounted or started from here on ends with these namespaces.
if (($$ != 1)); then
    if [[ ! -e $1 ]]; then
        micromamba create --quiet --yes --no-rc --channel conda-forge \
            --prefix "$(realpath -m -- "$1")/env" --relocate-prefix /env \
            sysroot_linux-64=2.28 openmpi=4 bash coreutils grep
    fi
    exec unshare --mount --net --pid --fork --kill-child --mount-proc "$0" "$@"
fi
tarball=$(realpath -- "$2") glibc=/env/x86_64-conda-linux-gnu/sysroot
cd -- "$1"
if [[ ! -d .$glibc ]]; then
    echo "$1 is not a root that this script made; name a new folder" >&2
    exit 2
fi

mkdir -p dev etc gpuprof proc sys tmp usr
ln -sfn "$glibc/lib64" lib64
ln -sfn /env/bin bin
ln -sfn /env/bin usr/bin
echo 'root:x:0:0::/tmp:/bin/bash' >etc/passwd
mount --rbind /dev dev
mount --rbind /sys sys
mount -t proc proc proc
for folder in dev/shm gpuprof tmp; do mount -t tmpfs none "$folder"; done
tar -xzf "$tarball" -C gpuprof --strip-components=1
ip link set lo up

# Only the example sees /env/lib, so that nothing there can stand in for what the tarball lacks.
# Open MPI wants a remote shell, though on one host it uses none.
env -i PATH="/gpuprof/bin:/env/bin:$glibc/usr/bin" HOME=/tmp OMPI_MCA_plm_rsh_agent=false \
    "$(type -P chroot)" . /bin/bash -eux -o pipefail <<'END'
cd /tmp
[[ $(getconf GNU_LIBC_VERSION) == 'glibc 2.28' ]]
mpirun --allow-run-as-root --oversubscribe -np 2 gpuprof-agent -o run \
    env LD_LIBRARY_PATH=/env/lib /gpuprof/lib/gpuprof/examples/train_cpu --steps 20 </dev/null
gpuprof report run >report.txt
grep '^2 ranks' report.txt
grep -E '^allreduce +2 +524 kB +80 ' report.txt
gpuprof export run -o run.sqlite
gpuprof top run --once
gpuprof doctor </dev/null
END
exit
