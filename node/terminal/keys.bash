# The status follows the text, which keeps its last newlines from being trimmed.
_memspace_pick() {
    local picked
    picked=$(MEMSPACE_QUERY=${READLINE_LINE:0:2000} MEMSPACE history --pick && echo ' 0' || echo " $?")
    [[ $(builtin bind -v) != *'enable-bracketed-paste on'* ]] || builtin printf '\e[?2004h' >&2
    case ${picked##* } in
    0) READLINE_LINE=${picked%$'\n 0'} READLINE_POINT=0x7fffffff ;;
    130) ;;
    *) builtin echo "memspace: Ctrl-R failed with status ${picked##* }. Try \`memspace doctor\`." >&2 ;;
    esac
}

# Before 4.0, a key's command cannot change the line.
if ((BASH_VERSINFO[0] >= 4)) && [[ -o emacs || -o vi ]] &&
    [[ -n $_memspace_take_key || $(builtin bind -X 2>/dev/null; builtin bind -s) != *'"\C-r"'[:\ ]* ]]
then
    builtin bind -m emacs-standard -x '"\C-r": _memspace_pick'
    builtin bind -m vi-insert -x '"\C-r": _memspace_pick'
    builtin bind -m vi-command -x '"\C-r": _memspace_pick'
fi
