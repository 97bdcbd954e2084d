# shellcheck shell=bash
_trunkline_row() {
    case $1 in
    # @ROWS@
    *) return 1 ;;
    esac
}

# _trunkline_candidates PROGRAM WORD... CURRENT prints what CURRENT may become, or FILES.
_trunkline_candidates() {
    local verbs=${1##*/} flag=
    shift
    while (($# > 1)); do
        if [[ -n $flag ]]; then
            flag=
        elif _trunkline_row "value $verbs $1" >/dev/null; then
            flag=$1
        elif _trunkline_row "words $verbs $1" >/dev/null; then
            verbs+=" $1"
        fi
        shift
    done
    if [[ $flag == -D ]]; then
        _trunkline_row keys
    elif [[ -n $flag ]]; then
        _trunkline_row "value $verbs $flag"
    elif [[ $1 == -D* ]] && _trunkline_row "value $verbs -D" >/dev/null; then
        _trunkline_row keys | sed 's/[^ ]*/-D&/g'
    elif [[ $1 == -* ]]; then
        _trunkline_row "flags $verbs"
    else
        _trunkline_row "words $verbs"
    fi
}
