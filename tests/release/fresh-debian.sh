#!/usr/bin/env bash
# Usage: fresh-debian.sh ROOT TARBALL [ARG...]
# Follows the README in a bare Debian, as a user with sudo, and then installs gpuprof there in both
# ways. Needs root and debootstrap. The folder ROOT is made if it is missing, and else used again.
# What is tested is the last commit. Each ARG goes to tests/run.
#
# STAGES chooses among those of newcomer.sh. SUITE and MIRROR go to debootstrap.
set -euo pipefail
if (($# < 2 || EUID != 0)); then
    echo "Usage, as root: $0 ROOT TARBALL [ARG...]" >&2
    exit 2
fi

# Whatever is mounted or started from here on ends with these namespaces.
if (($$ != 1)); then
    exec unshare --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi
root=$(realpath -m -- "$1") tarball=$2 here=$(dirname -- "$0")
shift 2

if [[ ! -e $root ]]; then
    debootstrap --variant=minbase --include=sudo,git "${SUITE:-bookworm}" "$root" ${MIRROR:+"$MIRROR"}
    chroot "$root" useradd --create-home --shell /bin/bash newcomer
    echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/newcomer"
elif [[ ! -e $root/etc/sudoers.d/newcomer ]]; then
    echo "$root is not a root that this script made; name a new folder" >&2
    exit 2
fi

cp /etc/hosts /etc/resolv.conf "$root/etc"
rm -rf "$root/srv/gpuprof.git"
git clone --quiet --bare --no-hardlinks "$here/../.." "$root/srv/gpuprof.git"
cp -- "$here/newcomer.sh" "$root/srv"
cp -- "$tarball" "$root/srv/gpuprof.tar.gz"
chroot "$root" chown -R newcomer /srv

mount --bind "$root" "$root"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
mount -t tmpfs shm "$root/dev/shm"
mount -t proc proc "$root/proc"
cd "$root"
pivot_root . mnt # under chroot, a user could make no namespaces
hash -r
umount --lazy /mnt

# This shell stays, since the first process of a namespace has to reap its orphans.
setpriv --reuid=newcomer --regid=newcomer --init-groups --reset-env \
    env LANG=C.UTF-8 ${STAGES:+"STAGES=$STAGES"} \
    ${CMAKE_BUILD_PARALLEL_LEVEL:+"CMAKE_BUILD_PARALLEL_LEVEL=$CMAKE_BUILD_PARALLEL_LEVEL"} \
    /srv/newcomer.sh "$@"
exit
