#!/usr/bin/env bash
# Usage: manual.sh FOLDER PROGRAM...
# Writes a man page for each program, and for each command that its --help lists.
set -euo pipefail
folder=$1
shift
version=$("$1" --version)

declare -A helps
pages=()
for program; do
    name=${program##*/}
    pages+=("$name")
    helps[$name]=$("$program" --help)
    while read -r command _; do
        [[ $command != help ]] || continue
        pages+=("$name-$command")
        helps[$name-$command]=$("$program" "$command" --help)
    done < <(sed -n '/^Commands:$/,/^$/s/^  //p' <<<"${helps[$name]}")
done

mkdir -p "$folder"
rm -f "$folder"/*.1
for page in "${pages[@]}"; do
    awk -v page="$page" -v version="$version" -v pages="${pages[*]}" \
        -f "$(dirname "$0")/manual.awk" <<<"${helps[$page]}" >"$folder/$page.1"
done
