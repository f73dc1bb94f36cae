# Bash completion for gpuprof's programs, from their --help. It needs nothing but bash.
# What was typed is only ever compared. File names are left to readline, which quotes them.

# Offers those of the words $2... that start with $1.
_gpuprof_offer() {
    local word
    for word in "${@:2}"; do
        [[ $word != "$1"* ]] || COMPREPLY+=("$word")
    done
}

# Runs `$@ --help`, and fills in the caller's usage, commands and options. The last maps each
# option to the name of its value, if it takes one, and its meaning.
_gpuprof_read_help() {
    local line heading='' row='^  ((-[a-zA-Z]),|   ) (--[^ ]+)( ([^ ]+))?  +(.*)'
    usage='' commands=() options=()
    while IFS= read -r line; do
        if [[ $line =~ $row ]]; then
            options[${BASH_REMATCH[3]}]="${BASH_REMATCH[5]} ${BASH_REMATCH[6]}"
            [[ -z ${BASH_REMATCH[2]} ]] || options[${BASH_REMATCH[2]}]=${options[${BASH_REMATCH[3]}]}
        elif [[ $heading == Commands: && $line =~ ^\ \ ([a-z]+) ]]; then
            commands+=("${BASH_REMATCH[1]}")
        else
            heading=$line usage=${usage:-$line}
        fi
    done < <("$@" --help 2>/dev/null)
}

# Completes $1 as the value of an option that is described as $2.
_gpuprof_value() {
    local -a choices
    if [[ $2 =~ ^[^\ ]+\ (([a-z]+,\ )+)([a-z]+)\ or\ ([a-z]+) ]]; then # "a, b or c"
        IFS=', ' read -ra choices <<<"${BASH_REMATCH[1]}${BASH_REMATCH[3]} ${BASH_REMATCH[4]}"
        _gpuprof_offer "$1" "${choices[@]}"
    elif [[ $2 =~ ^(FILE|PATH|RUN|DIR|WORD)\  ]]; then
        compopt -o default
    fi
}

# Bash parts words at = and : too. Sets `words` to the arguments, whole, up to the cursor's.
_gpuprof_join_words() {
    local i
    words=()
    for ((i = 1; i <= COMP_CWORD; i++)); do
        if ((i > 1)) && [[ ${COMP_WORDS[i]} == [=:] || ${COMP_WORDS[i - 1]} == [=:] ]]; then
            words[${#words[@]} - 1]+=${COMP_WORDS[i]}
        else
            words+=("${COMP_WORDS[i]-}")
        fi
    done
}

_gpuprof() {
    local program=${1/#\~\//$HOME/} typed=$2 usage word waiting='' ended=''
    local -a commands words
    local -A options
    COMPREPLY=()
    _gpuprof_join_words
    _gpuprof_read_help "$program"
    [[ ! $usage =~ \ "${program##*/}"\ ([a-z]+)\  ]] || commands=("${BASH_REMATCH[1]}")

    if ((${#commands[@]})); then
        if [[ ${#words[@]} == 1 && $typed != -* || ${#words[@]} == 2 && ${words[0]} == help ]]; then
            _gpuprof_offer "$typed" "${commands[@]}"
            return
        fi
        for word in "${commands[@]}"; do
            [[ $word != "${words[0]}" ]] || _gpuprof_read_help "$program" "$word"
        done
        [[ $usage != *" ${words[0]} "* ]] || words=("${words[@]:1}")
    fi

    for word in "${words[@]:0:${#words[@]}-1}"; do
        if [[ $waiting ]]; then
            waiting=''
        elif [[ $ended || $word != -* && $usage == *'[--] PROGRAM'* ]]; then
            compopt -o default # these are the arguments of the user's program
            return
        elif [[ $word == -- ]]; then
            ended=yes
        elif [[ $word =~ ^-[[:alnum:]-]+$ && ${options[$word]-} == [^\ ]* ]]; then
            waiting=$word
        fi
    done

    word=${words[${#words[@]} - 1]}
    if [[ $waiting ]]; then
        _gpuprof_value "$typed" "${options[$waiting]}"
    elif [[ -z $ended && $word =~ ^--[[:alnum:]-]+= ]]; then
        _gpuprof_value "$typed" "${options[${word%%=*}]-}"
    elif [[ -z $ended && $word == -* ]]; then
        _gpuprof_offer "$typed" "${!options[@]}"
    elif [[ $typed =~ ^[[:alnum:]_][[:alnum:]_.-]*$ && ($ended || $usage == *'[--] PROGRAM'*) ]]; then
        compopt -o default -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$typed")
    else
        compopt -o default
    fi
}

complete -F _gpuprof @GP_PROGRAM_WORDS@
