#!/usr/bin/env bash
# Usage: unpack-packages.sh FOLDER PACKAGE...
# Unpacks Debian packages, with the dependencies that the machine lacks, and installs nothing. So no
# daemon starts, and mpicc and mpirun stay what they were.
set -euo pipefail
folder=$1
shift
[[ ! -d $folder ]] || exit 0
command -v apt-get >/dev/null || exit 0

echo "Unpacking $* into $folder" >&2
mkdir -p "$(dirname "$folder")"
work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
mapfile -t lacking < <(apt-get --simulate --no-install-recommends install "$@" | awk '/^Inst /{print $2}')
(cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@" "${lacking[@]}")
for package in "$work"/*.deb; do
    dpkg-deb --extract "$package" "$work/root"
done
mv "$work/root" "$folder"
