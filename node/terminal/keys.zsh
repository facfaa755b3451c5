# The status follows the text, which keeps its last newlines from being trimmed.
_memspace_pick() {
    emulate -L zsh
    local picked=$(MEMSPACE_QUERY=${BUFFER[1,2000]} MEMSPACE history --pick; builtin print " $?")
    builtin print -rn -- $zle_bracketed_paste[1] >$TTY
    case ${picked##* } in
    0) BUFFER=${picked%$'\n 0'} && CURSOR=$#BUFFER ;;
    130) ;;
    *)
        zle -I
        builtin print -ru2 "memspace: Ctrl-R failed with status ${picked##* }. Try \`memspace doctor\`."
        return 0
        ;;
    esac
    zle reset-prompt
}

if [[ -n $_memspace_take_key || $(bindkey '^R') == *\ (history-incremental-*|redisplay|undefined-key) ]]
then
    zle -N _memspace_pick
    bindkey -M emacs '^R' _memspace_pick
    bindkey -M viins '^R' _memspace_pick
    bindkey -M vicmd '^R' _memspace_pick
fi
