# Bash completion for bsguard. The build puts _bsguard_words in front of this: given a command, it
# prints that command's actions, and its flags as --NAME=ARGUMENT.

_bsguard_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_bsguard() {
    local current=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]}
    local command='' word i words names=() actions=() argument=''
    COMPREPLY=()

    for ((i = 2; i < COMP_CWORD; i++)); do
        [ "${COMP_WORDS[i]}" = -- ] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((i + 1))
        elif [ $((i + 1)) -eq "$COMP_CWORD" ]; then
            _bsguard_offer -c
        fi
        return
    done

    # Bash splits --flag=value into three words.
    if [ "$current" = = ]; then
        current=''
    elif [ "$flag" = = ]; then
        flag=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    [ "$COMP_CWORD" -eq 1 ] || command=${COMP_WORDS[1]}
    read -ra words < <(_bsguard_words "$command")
    for word in "${words[@]}"; do
        [[ $word != "$flag="* ]] || argument=${word#*=}
        if [[ $word == --* ]]; then names+=("${word%%=*}"); else actions+=("$word"); fi
    done

    if [ "$argument" = GPU ]; then
        _bsguard_offer -W "$("${COMP_WORDS[0]}" run --sim list 2>/dev/null |
            awk '$1 ~ /^[a-z0-9-]+-[0-9]+g$/ { print $1 }')"
    elif [[ $argument == *'|'* ]]; then
        _bsguard_offer -W "${argument//|/ }"
    elif [[ $argument =~ ^(FILE|FOLDER|DIR)$ ]]; then
        : # bash offers files
    elif [ -n "$argument" ]; then
        compopt +o default 2>/dev/null
    elif [[ $current == -* ]]; then
        _bsguard_offer -W "${names[*]}"
    elif [ "$COMP_CWORD" -le 2 ]; then
        _bsguard_offer -W "${actions[*]}"
    fi
}

complete -o default -F _bsguard bsguard
