zmodload -F zsh/datetime p:EPOCHREALTIME
zmodload -F zsh/system b:sysopen
zmodload zsh/parameter

# Runs before the shell saves the line to its own file, and after the hooks that may refuse it.
_memspace_addhistory() {
    local saved= refused=$_memspace_refused
    _memspace_find_saved
    local line=${saved:-${1%$'\n'}}
    [[ -z $saved ]] || refused=
    ! _memspace_is_ignored "$line" || refused=1
    emulate -L zsh
    export MEMSPACE_LINE=$_memspace_shell-$((++_memspace_count))
    _memspace_cwd=$PWD _memspace_hidden= _memspace_instead=$saved
    _memspace_late=$_memspace_refused _memspace_refused= _memspace_before=
    _memspace_find_worktree
    if [[ $1 == ' '* && -n $_memspace_instead ]]; then
        _memspace_hidden=1
        _memspace_write $_memspace_shell.spool state=hidden command=$line
    elif [[ $line == ' '* || $line != *[^[:space:]]* ]]; then
        _memspace_hidden=1
        if [[ -o hist_reduce_blanks && ! -o hist_ignore_space && -z $refused ]] && ! _memspace_is_off
        then # the shell's file gets it without the space
            _memspace_write $_memspace_shell.spool state=hidden command=$line
        fi
    elif [[ -n $refused ]] || _memspace_is_dropped $line; then
        _memspace_hide $line
    elif _memspace_is_off; then
        _memspace_hide $line
        _memspace_hidden=off
    else
        _memspace_write $_memspace_shell.spool state=begun cwd=$PWD worktree=$_memspace_worktree \
            command=$line
    fi
    return 0
}

_memspace_preexec() {
    local ignored=
    ! _memspace_is_ignored "$1" || ignored=1 # now with its blanks reduced
    emulate -L zsh
    _memspace_command=${_memspace_instead:-$1} _memspace_start=$EPOCHREALTIME
    # A line that was refused with status 2 stays in the list, and out of the file.
    [[ -z $_memspace_late ]] || _memspace_told=$((HISTCMD - (_memspace_late != 2)))
    _memspace_file=$HISTFILE
    [[ -n $_memspace_hidden || -z $ignored ]] || _memspace_hide $1
    [[ $_memspace_hidden != off ]] || _memspace_withheld+=($HISTCMD $EPOCHREALTIME $1)
    [[ -z $_memspace_hidden && $1 != ' '* ]] || _memspace_command=
    [[ $_memspace_command != *memspace\ (run|pipe)* ]] || export MEMSPACE_TYPED=$1
    # Nothing else shows `fc -p` in a shell that never had a history file.
    [[ $1 != (|*[\;\&\ ])fc\ -p(|[\;\ ]*) ]] || ((++_memspace_pushed))
    [[ $1 != (|*[\;\&\ ])fc\ -P(|[\;\ ]*) ]] || ((!_memspace_pushed || _memspace_pushed--))
    if [[ -n $_memspace_marks ]]; then
        # zsh draws this before it calls precmd, and it is no part of the output.
        [[ $PROMPT_EOL_MARK == *memspace* ]] ||
            PROMPT_EOL_MARK=$'%{\e]133;Z;memspace=\a%}'${PROMPT_EOL_MARK-%B%S%#%s%b}
        builtin printf '\e]133;C;memspace=%s\a' $MEMSPACE_LINE
    fi
    return 0
}

_memspace_precmd() {
    local code=$? now=$EPOCHREALTIME
    emulate -L zsh
    _memspace_watch
    [[ -n $_memspace_start ]] || return 0
    [[ -z $_memspace_command ]] || _memspace_record $code $now
    [[ -z $_memspace_withheld ]] || _memspace_is_off || _memspace_tell_withheld
    [[ -z $_memspace_marks ]] || builtin printf '\e]133;D;%s;memspace=%s\a' $code $MEMSPACE_LINE
    _memspace_start= _memspace_command=
    unset MEMSPACE_TYPED
    return 0
}

_memspace_record() {
    local file=$_memspace_shell.spool state=
    if _memspace_is_off; then
        _memspace_hide $_memspace_command
        return
    fi
    [[ ! -e $_memspace_spool/$MEMSPACE_LINE.told ]] || state=hidden
    [[ -z $_memspace_marks || -n $state ]] || file=$MEMSPACE_LINE.held
    _memspace_write $file state=$state finish=$2 exit=$1 cwd=$_memspace_cwd \
        worktree=$_memspace_worktree command=$_memspace_command
}

_memspace_hide() {
    _memspace_hidden=1
    _memspace_write $_memspace_shell.spool state=hidden size=${#${1%"${1##*[^[:space:]]}"}}
}

# With a history file again, the shell saves what it still holds from the time without one.
_memspace_tell_withheld() {
    local number start line
    for number start line in "$_memspace_withheld[@]"; do
        [[ $history[$number] != "$line" ]] || _memspace_write \
            $_memspace_shell.spool line=${MEMSPACE_LINE}000$number state=hidden start=$start \
            command=$line
    done
    _memspace_withheld=()
}

# Of two fields with one name, the later counts.
_memspace_write() {
    local file=$_memspace_spool/$1 descriptor
    shift
    repeat 50; do # if the file is gone, a sync took it, perhaps before the write
        sysopen -a -o creat -m 600 -u descriptor $file || break
        builtin print -rN -u $descriptor -- '' begin line=$MEMSPACE_LINE \
            start=${_memspace_start:-$EPOCHREALTIME} "$@" end
        exec {descriptor}>&-
        [[ ! -e $file ]] || break
    done 2>/dev/null
}

# Whether the shell is set to keep its history off the disk. Never to have had a file is no wish.
_memspace_is_off() {
    [[ $HISTFILE -ef /dev/null || ${HISTFILE-unset} == '' ]] || ((HISTSIZE <= 1)) ||
        { [[ -z $HISTFILE ]] && ((_memspace_had_file || _memspace_pushed)); } ||
        ((_memspace_had_file && !SAVEHIST))
}

# Under the owner's own options, which decide what the pattern means.
_memspace_is_ignored() {
    [[ -n ${HISTORY_IGNORE-} ]] && eval '[[ $1 == ${~HISTORY_IGNORE} ]]' 2>/dev/null
}

_memspace_is_dropped() {
    local word=${1%%[[:space:]]*}
    [[ -o hist_ignore_space && $aliases[$word] == ' '* ]] ||
        [[ -o hist_no_store && $1 == (builtin\ |)(history|r|fc\ -l*)(|\ *) ]] ||
        [[ -o hist_no_functions && ($word == (function|*\(\)*) || $1 == "$word ()"*) ]]
}

# A worktree may be gone by the next sync, and with it the only sign of its repository.
_memspace_find_worktree() {
    local folder=${PWD:A} link=
    until [[ -e $folder/.git || $folder == $folder:h ]]; do folder=$folder:h; done
    [[ ! -f $folder/.git || ! -r $folder/.git ]] || IFS= builtin read -r link <$folder/.git
    _memspace_worktree=${link:+$folder$'\n'$link}
}

# zsh tells no hook what the others returned, and to call them again would repeat their effects.
# So each is wrapped where it stands.
_memspace_watch() {
    emulate -L zsh -o no_aliases
    local name own
    # bash may have exported its HISTFILE.
    [[ -z $HISTFILE || ($SAVEHIST == 0 && ${(t)HISTFILE} == *export*) ]] || _memspace_had_file=1
    zshaddhistory_functions=(${zshaddhistory_functions:#_memspace_addhistory} _memspace_addhistory)
    precmd_functions=(${precmd_functions:#_memspace_tell_saved} _memspace_tell_saved)
    for name in zshaddhistory $zshaddhistory_functions[1,-2]; do
        [[ -n $functions[$name] && $functions[$name] != *_memspace_refuse* ]] || continue
        own=_memspace_wrapped_$((++_memspace_wrappers))
        functions -c $name $own 2>/dev/null || functions[$own]=$functions[$name]
        functions[$name]="_memspace_listen; $own \"\$@\" || _memspace_refuse \$?"
    done
}

# A hook may refuse a line and save it with `print -s`, at once or when it has run. So the list is
# looked at before the hooks, after them, and at the prompt that follows a refused line.
_memspace_listen() {
    emulate -L zsh
    _memspace_tell_saved
    [[ -n $_memspace_before ]] || _memspace_before=$(_memspace_newest)
}

# For a subshell. A refused line lingers in the list until the next entry takes its number.
_memspace_newest() {
    builtin print -s $_memspace_shell
    local number=$((HISTCMD - 1))
    [[ $history[$number] != $_memspace_shell ]] || ((number--)) # at a prompt, HISTCMD is one ahead
    builtin print $number
}

# Sets the caller's $saved, if the hooks have added an entry.
_memspace_find_saved() {
    emulate -L zsh
    [[ -n $_memspace_before ]] && ((HISTCMD > _memspace_before)) || return 0
    saved=$(builtin print -s .; ((HISTCMD - 1 > _memspace_before)) &&
        builtin print -r -- $history[$((HISTCMD - 1))])
    [[ $saved == [^[:space:]]* ]] || saved=
}

_memspace_tell_saved() {
    emulate -L zsh
    local first=$((_memspace_told + 1)) entry line
    # `fc -P` brings back another list, with numbers of its own.
    [[ -n $_memspace_told && $HISTFILE == "$_memspace_file" ]] && ! _memspace_is_off || first=
    _memspace_told=
    [[ -n $first ]] || return 0
    local last=$(_memspace_newest)
    ((last >= first)) || return 0
    for entry in ${(f)"$(builtin fc -lI $first $last 2>/dev/null)"}; do # not what was read in
        line=${history[${${=entry}[1]}]%$'\n'}
        [[ $line != [^[:space:]]* ]] || _memspace_write $_memspace_shell.spool \
            line=${MEMSPACE_LINE}0000$((++_memspace_count)) state=begun start=$EPOCHREALTIME \
            cwd=$_memspace_cwd worktree=$_memspace_worktree command=$line
    done
    return 0
}

_memspace_refuse() {
    _memspace_refused=${_memspace_refused:-$1}
    return $1
}

if [[ -z ${_memspace_shell-} ]]; then
    typeset -g _memspace_shell=zsh-$$-$RANDOM$RANDOM$RANDOM _memspace_count=0 _memspace_marks= \
        _memspace_hidden= _memspace_command= _memspace_cwd= _memspace_start=
    [[ -z ${MEMSPACE_TTY-} || $MEMSPACE_TTY != "$TTY" ]] || _memspace_marks=1
fi

# Innermost, so that what other hooks print, and the time they take, is not the command's.
() {
    emulate -L zsh
    typeset -ga precmd_functions preexec_functions zshaddhistory_functions _memspace_withheld
    typeset -g _memspace_refused _memspace_worktree _memspace_had_file _memspace_pushed \
        _memspace_wrappers _memspace_before _memspace_instead _memspace_late _memspace_told \
        _memspace_file
    precmd_functions=(_memspace_precmd ${precmd_functions:#_memspace_precmd})
    preexec_functions=(${preexec_functions:#_memspace_preexec} _memspace_preexec)
    _memspace_watch
}
