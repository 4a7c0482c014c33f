# Completion for all of ubtools' programs, which work out the words themselves.
_ubtools() {
    local line=${COMP_LINE:0:COMP_POINT} words offers
    read -ra words <<<"$line"
    [[ $line != *[[:space:]] ]] || words+=('')
    # The vendor has a ubctl too, which must not be asked.
    [[ ${words[0]} != ubctl ]] || words[0]=ubtools
    mapfile -t offers < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)
    # bash replaces only what follows the word's last colon or equals sign.
    local kept=${words[-1]%"${words[-1]##*[:=]}"}
    [[ $COMP_WORDBREAKS == *:* ]] || kept=
    COMPREPLY=("${offers[@]#"$kept"}")
    [[ ${offers[0]-} != *[:=] ]] || compopt -o nospace
}
complete -o default -F _ubtools ubtools ubctl ubdump ubperf ubping ubtop soft-ub
