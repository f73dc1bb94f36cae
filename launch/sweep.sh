#!/usr/bin/env bash
# gpuprof-sweep: profiles a job at several rank counts or in several configurations, and reports.
# A *point* is one of those. The user's words are only ever kept in arrays, and never evaluated.
set -uo pipefail

usage() {
    cat <<'END'
Usage: gpuprof-sweep --ranks N,N... [OPTION...] [--] PROGRAM [ARG...]
       gpuprof-sweep --ranks N --config NAME [CHANGE...] --config NAME [CHANGE...]...
                     [OPTION...] [--] PROGRAM [ARG...]

Profiles PROGRAM at each rank count, or in each configuration, in interleaved rounds. It ends with
`gpuprof scaling` or `gpuprof compare`. The first configuration is the baseline.

  gpuprof-sweep --ranks 1,2,4,8 --strong -- ./train '--batch={4096/ranks}'
  gpuprof-sweep --ranks 8 --config base --config small --arg --bucket-mib=1 \
      --config tree --env NCCL_ALGO=Tree -- python3 ddp.py

Options:
      --ranks N,N...       the rank counts
      --config NAME        a configuration, made by the changes that follow it
  -o, --output DIR         a new folder for the runs and reports (default: gpuprof-sweep-DATE-TIME)
      --replicates N       runs of each (default: 3)
      --weak               each rank has the same work at every count
      --strong             the job has the same work at every count (default: worked out)
      --timeout S          a run fails if it takes more seconds than this (default: no limit)
      --launcher PROGRAM   mpirun, mpiexec or srun (default: srun in an allocation, else mpirun)
      --launcher-arg WORD  one more argument for the launcher
      --agent-arg WORD     one more argument for gpuprof-agent
  -h, --help               print this help
      --version            print the version

Changes apply to the --config before them or, if there is none, to every run:
      --arg WORD           one more argument for PROGRAM
      --env NAME=VALUE     a variable for its ranks
      --work-per-step N    samples or tokens in one step of the whole job, to rank by throughput

In ARG and in changes, {ranks} stands for the rank count, and {N*ranks} and {N/ranks} for
those numbers. Exits with 1 if any run failed; the report then covers the others.
END
}

say() {
    printf 'gpuprof-sweep: %s\n' "$*" >&2
}

fail() {
    say "$*"
    exit 1
}

misuse() {
    say "$*"
    exit 2
}

is_count() {
    [[ $1 =~ ^[1-9][0-9]{0,14}$ ]]
}

# The command line

out=gpuprof-sweep-$(date +%Y%m%d-%H%M%S) replicates=3 seconds=0 launcher=${SLURM_JOB_ID:+srun}
sizes=() configs=() program=() scaling=() launcher_args=() agent_args=()
change_owners=() change_kinds=() change_values=() # an owner is a configuration's name, or empty

add_config() {
    [[ $1 =~ ^[^-./][^/]{0,99}$ ]] ||
        misuse "--config '$1': a name has 1 to 100 characters, no /, and no - or . at its start"
    configs+=("$1")
}

add_change() {
    [[ $1 != --env || $2 =~ ^[A-Za-z_][A-Za-z0-9_]*= ]] ||
        misuse "--env takes NAME=VALUE, not '$2'"
    change_owners+=("${configs[*]:+${configs[-1]}}") change_kinds+=("$1") change_values+=("$2")
}

take_option() {
    case $1 in
    --ranks)
        [[ $2 =~ ^[1-9][0-9]{0,6}(,[1-9][0-9]{0,6})*$ ]] ||
            misuse "--ranks takes counts such as 1,2,4, not '$2'"
        IFS=, read -ra sizes <<<"$2"
        ;;
    --replicates | --timeout)
        is_count "$2" || misuse "$1 takes a whole number above 0, not '$2'"
        if [[ $1 == --timeout ]]; then seconds=$2; else replicates=$2; fi
        ;;
    --config) add_config "$2" ;;
    --arg | --env | --work-per-step) add_change "$1" "$2" ;;
    -o | --output) out=$2 ;;
    --launcher) launcher=$2 ;;
    --launcher-arg) launcher_args+=("$2") ;;
    --agent-arg) agent_args+=("$2") ;;
    *) misuse "there is no option $1 that takes a value; see gpuprof-sweep --help" ;;
    esac
}

parse() {
    while [[ ${1-} == -* && $1 != -- ]]; do
        case $1 in
        -h | --help) usage && exit ;;
        --version) find_programs && exec "$gpuprof" --version ;;
        --weak | --strong) scaling+=("$1") ;;
        --*=*) take_option "${1%%=*}" "${1#*=}" ;;
        *)
            (($# > 1)) || misuse "$1 is no option, or lacks its value; see gpuprof-sweep --help"
            take_option "$1" "$2"
            shift
            ;;
        esac
        shift
    done
    [[ ${1-} != -- ]] || shift
    program=("$@") launcher=${launcher:-mpirun}
}

# The plan

analysis='' labels=() point_sizes=()

list_points() {
    local name
    if ((${#configs[@]})); then
        ((${#sizes[@]} == 1)) || misuse "vary one thing: with --config, --ranks takes one count"
        ((${#scaling[@]} == 0)) || misuse "${scaling[0]} is for rank counts, not for --config"
        analysis=compare labels=("${configs[@]}")
        for name in "${configs[@]}"; do
            [[ ! ${name,,} =~ (^|[^[:alnum:]])(key|apikey|token|secret|password|passwd)= ]] ||
                misuse "--config $name: a label hides what follows ${BASH_REMATCH[2]}=, so leave out the ="
            point_sizes+=("${sizes[0]}")
        done
    else
        ((${#scaling[@]} < 2)) || misuse "give one of --weak and --strong"
        analysis=scaling labels=("${sizes[@]/#/ranks-}") point_sizes=("${sizes[@]}")
    fi
    ((${#labels[@]} > 1)) || misuse "a sweep needs two rank counts, or two of --config"
    name=$(printf '%s\n' "${labels[@]}" | sort | uniq -d | head -n 1)
    [[ -z $name ]] || misuse "$name is given twice"
}

# Sets `filled` to the word $1 as it is for $2 ranks.
fill() {
    local rest=$1 ranks=$2 pattern='\{(([1-9][0-9]{0,10})([*/]))?ranks\}' whole number value
    filled=''
    while [[ $rest =~ $pattern ]]; do
        whole=${BASH_REMATCH[0]} number=${BASH_REMATCH[2]:-1}
        value=$((number * ranks))
        if [[ ${BASH_REMATCH[3]} == / ]]; then
            ((number % ranks == 0)) || misuse "$whole: $ranks ranks do not divide $number"
            value=$((number / ranks))
        fi
        filled+=${rest%%"$whole"*}$value rest=${rest#*"$whole"}
    done
    filled+=$rest
    [[ ! $filled =~ \{(ranks[*/][0-9]+|[0-9]+\ *[-+*/]\ *ranks)\} ]] ||
        misuse "${BASH_REMATCH[0]}: write {ranks}, {N*ranks} or {N/ranks}"
}

# Sets `arguments`, `variables` and `work` for point $1.
apply_changes() {
    local ranks=${point_sizes[$1]} word i
    arguments=() variables=() work=''
    for word in "${program[@]}"; do
        fill "$word" "$ranks"
        arguments+=("$filled")
    done
    for i in "${!change_owners[@]}"; do
        [[ -z ${change_owners[i]} || ${change_owners[i]} == "${labels[$1]}" ]] || continue
        fill "${change_values[i]}" "$ranks"
        case ${change_kinds[i]} in
        --arg) arguments+=("$filled") ;;
        --env) variables+=("$filled") ;;
        *)
            is_count "$filled" || misuse "--work-per-step takes a count above 0, not '$filled'"
            work=$filled
            ;;
        esac
    done
}

# A mistake in the last point should not show only after the others have run.
check_points() {
    local point with='' without=''
    for point in "${!labels[@]}"; do
        apply_changes "$point"
        if [[ $work ]]; then with=${labels[point]}; else without=${labels[point]}; fi
    done
    [[ -z $with || -z $without ]] ||
        misuse "$with has a --work-per-step and $without has none; one before --config is for all"
}

find_programs() {
    local folder
    folder=$(dirname -- "$(readlink -f -- "${BASH_SOURCE[0]}")")
    gpuprof=$folder/gpuprof agent=$folder/gpuprof-agent
    if [[ ! -x $gpuprof || ! -x $agent ]]; then
        { gpuprof=$(type -P gpuprof) && agent=$(type -P gpuprof-agent); } ||
            fail "gpuprof and gpuprof-agent are neither in $folder nor on the PATH"
    fi
}

check_launcher() {
    type -P -- "$launcher" >/dev/null || fail "cannot find the launcher $launcher; see --launcher"
    [[ ${launcher##*/} != srun || ${SLURM_JOB_ID-} ]] ||
        fail "srun needs an allocation, so that all runs have the same nodes: use salloc or sbatch"
}

make_folder() {
    [[ $out ]] || misuse "--output needs a name"
    [[ $out == /* ]] || out=$PWD/$out # ranks may start in another folder
    [[ ! -e $out ]] || fail "$out exists, and nothing is overwritten; choose another --output"
    { mkdir -p -- "$(dirname -- "$out")" && mkdir -- "$out" "$out/runs" "$out/logs"; } ||
        fail "cannot make $out"
}

# The runs

job='' failures=() finished=() # the last has run folders, in the order of the points

# Left alone, srun spreads a small step over all nodes, which is not how a job of that size runs.
place_step() {
    local ranks=$1 per_node=${SLURM_NTASKS_PER_NODE:-${SLURM_TASKS_PER_NODE-}} nodes
    per_node=${per_node%%[(,]*}
    command+=("--ntasks=$ranks" --kill-on-bad-exit)
    [[ -z ${SLURM_CPUS_PER_TASK-} ]] || command+=("--cpus-per-task=$SLURM_CPUS_PER_TASK")
    is_count "$per_node" || return 0
    nodes=$(((ranks + per_node - 1) / per_node))
    ((nodes <= ${SLURM_JOB_NUM_NODES:-1})) || nodes=${SLURM_JOB_NUM_NODES:-1}
    command+=("--nodes=$nodes")
    per_node=$(((ranks + nodes - 1) / nodes))
    [[ -z ${SLURM_NTASKS_PER_NODE-} ]] || command+=("--ntasks-per-node=$per_node")
}

# Sets `command` to what runs point $1 into the folder $2.
compose() {
    apply_changes "$1"
    command=("$launcher")
    if [[ ${launcher##*/} == srun ]]; then
        place_step "${point_sizes[$1]}"
    else
        command+=(-np "${point_sizes[$1]}")
    fi
    command+=("${launcher_args[@]}")
    # Launchers differ in how they pass variables to other hosts, but all can run env.
    ((${#variables[@]} == 0)) || command+=(env "${variables[@]}")
    command+=("$agent" "${agent_args[@]}" --no-summary "--output=$2" "--label=${labels[$1]}")
    command+=(${work:+"--work-per-step=$work"} -- "${arguments[@]}")
}

# The job has a session of its own, so that it gets one signal, from stop(). A second would make
# mpirun leave without ending its ranks.
execute() {
    printf '$ %s\n' "${command[*]@Q}" >"$1"
    setsid timeout --foreground --kill-after=40 "$seconds" "${command[@]}" </dev/null >>"$1" 2>&1 &
    job=$!
    wait "$job"
    local status=$?
    job=''
    return "$status"
}

run_once() {
    local point=$1 round=$2 name=${labels[$1]}-$2 began=$SECONDS status cause=''
    local run=$out/runs/$name log=$out/logs/$name.log
    say "run $(((round - 1) * ${#labels[@]} + point + 1)) of $((replicates * ${#labels[@]})): $name"
    compose "$point" "$run"
    execute "$log"
    status=$?
    # These are the statuses of timeout. SECONDS is rounded, so alone it could blame a quick failure.
    if (((status == 124 || status == 137) && seconds && SECONDS - began >= seconds)); then
        cause="it took more than $seconds s"
    elif ((status)); then
        cause="it ended with status $status"
    elif ! "$gpuprof" report "$run" --steps 1 >/dev/null 2>>"$log"; then
        cause="no step was recorded" # one such run would cost the report on all
    else
        finished[point * replicates + round]=$run
        return
    fi
    failures+=("$name failed and is left out: $cause; see $log")
    say "${failures[-1]}"
    sed -e 1d -e '/^-*$/d' -e 's/^/    /' -- "$log" | tail -n 20 >&2 # mpirun's notes take half
}

stop() {
    trap '' INT TERM HUP
    if [[ $job ]]; then
        kill -TERM "$job" 2>/dev/null
        wait "$job"
    fi
    say "stopped by SIG$1, with ${#finished[@]} runs finished"
    ((${#finished[@]} < 2)) || say "to report on them: ${gpuprof@Q} $analysis ${finished[*]@Q}"
    trap - "$1"
    kill -"$1" $$
}

# The report

# Sets `covered` to the labels of the points that have a finished run.
list_covered() {
    local point round
    covered=()
    for point in "${!labels[@]}"; do
        for ((round = 1; round <= replicates; round++)); do
            [[ -z ${finished[point * replicates + round]-} ]] || covered[point]=${labels[point]}
        done
    done
    covered=("${covered[@]}")
}

# From inside the folder, so that the paths in the reports stay right when it is moved.
write_reports() (
    study=("$(readlink -f -- "$gpuprof")" "$analysis" "${scaling[@]}" "${finished[@]#"$out/"}")
    cd -- "$out" && "${study[@]}" >report.txt && "${study[@]}" --json >report.json || exit
    ((${#failures[@]} == 0)) || printf '%s\n' '' "${failures[@]}" >>report.txt
    cat report.txt
    "${study[@]}" --html report.html
)

report() {
    list_covered
    ((${#covered[@]} > 1)) ||
        fail "no report: ${#failures[@]} runs failed, and nothing is left to compare"
    [[ ${covered[0]} == "${labels[0]}" ]] ||
        failures+=("${labels[0]} has no run left, so the baseline is ${covered[0]}")
    write_reports || fail "gpuprof $analysis failed; the runs are in $out/runs"
    say "the runs and reports are in $out"
    ((${#failures[@]} == 0)) ||
        fail "$((replicates * ${#labels[@]} - ${#finished[@]})) runs failed, and are left out"
}

main() {
    local round point
    parse "$@"
    ((${#program[@]})) || misuse "name a program to run; see gpuprof-sweep --help"
    ((${#sizes[@]})) || misuse "say how many ranks to start, with --ranks"
    list_points
    check_points
    find_programs
    check_launcher
    make_folder
    trap 'stop INT' INT
    trap 'stop TERM' TERM
    trap 'stop HUP' HUP
    # In rounds, so that a machine that drifts affects all points alike.
    for ((round = 1; round <= replicates; round++)); do
        for point in "${!labels[@]}"; do run_once "$point" "$round"; done
    done
    report
}

main "$@"
