#!/usr/bin/env bash
# Usage: check-release.sh FOLDER GLIBC
# Fails, saying why, unless the unpacked package in FOLDER suits a node with that release of glibc.
set -euo pipefail
export LC_ALL=C
cd -- "$1"
glibc=$2 status=0
c_library='ld-linux.*|lib(c|m|dl|pthread|rt|resolv|util)\.so\.[0-9]+'

fault() {
    printf '%s %s\n' "$file" "$*" >&2
    status=1
}

dynamic() {
    sed -nE "s/.*\(($1)\).*\[(.*)\]/\2/p" <<<"$headers" | tr : '\n'
}

check_versions() {
    local version
    # A version that is no number, such as GLIBC_ABI_DT_RELR, sorts last and is refused too.
    while read -r version; do
        printf '%s\n' "$version" "$glibc" | sort --check=quiet --version-sort ||
            fault "needs GLIBC_$version, which is above $glibc"
    done < <(sed -nE 's/.*Name: GLIBC_([^ ]+) .*/\1/p' <<<"$headers" | sort -u)
}

check_libraries() {
    local entry own=$c_library
    case $file in
    bin/*) own+='|libmpi\.so\.40' ;;
    */examples/*) own+='|libmpi\.so\.40|libnccl\.so\.2|libstdc\+\+\.so\.6|libgcc_s\.so\.1' ;; # as NCCL
    */cupti/*) own+='|libgcc_s\.so\.1' ;;
    esac
    while read -r entry; do
        [[ $entry =~ ^($own)$ ]] ||
            [[ $file =~ ^bin/|/bundled/ && -e lib/gpuprof/bundled/$entry ]] ||
            fault "needs $entry, which a node may lack"
    done < <(dynamic NEEDED)
    while read -r entry; do
        [[ $entry == \$ORIGIN* ]] || fault "looks for libraries in '$entry', outside the package"
    done < <(dynamic 'RPATH|RUNPATH')
}

check_bundled() {
    [[ ${file##*/} != libmpi* ]] || fault "must be the node's own"
    [[ -s share/doc/gpuprof/licences/${file##*/}.txt ]] || fault "has no licence"
}

while IFS= read -r -d '' file; do
    cmp --silent --bytes=4 "$file" <(printf '\177ELF') || continue
    headers=$(readelf --wide --dynamic --version-info "./$file")
    check_versions
    check_libraries
    [[ ! $file =~ /(bundled|cupti)/ ]] || check_bundled
done < <(find . -type f -printf '%P\0')
exit "$status"
