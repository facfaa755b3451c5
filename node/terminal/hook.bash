# Sets no DEBUG trap: PS0 notes that a command starts, and the history list says what it was.

# The newest history entry, as "NUMBER  TIME TEXT".
_memspace_newest() { HISTTIMEFORMAT='%s ' builtin history "${1:-1}"; }

# Sets the caller's $number, $stamp and $text from an entry.
_memspace_split() {
    number=${1#"${1%%[0-9]*}"}
    text=${number#*[ *] }
    number=${number%%[!0-9]*} stamp=${text%% *} text=${text#* }
}

_memspace_precmd() {
    local status=$? now=${EPOCHREALTIME:-$((_memspace_epoch + SECONDS))}
    _memspace_turn "$status" "$now" 2>/dev/null || :
    [[ $- == *e* ]] || return "$status"
}

_memspace_turn() {
    _memspace_lost=
    if [[ ${PROMPT_COMMAND-} != _memspace_precmd* ]]; then
        _memspace_install
    elif ((${#FUNCNAME[@]} > 2)); then
        return # a second call, from a theme that keeps a copy of the old PROMPT_COMMAND
    fi
    local entry=${_memspace_typed[1]-} before=${_memspace_seen:-$_memspace_entry} mark='\!'
    # Reading the list takes a fork. There is no need if it has grown by the line that PS0 saw.
    [[ $_memspace_ran == 1 && -n $entry && $entry != "$before" && ${HISTCONTROL-} != *erasedups* &&
        $entry != *history* && $entry != *fc* && "$entry " != *\ r\ * &&
        ${mark@P} == "${_memspace_next-}" ]] ||
        entry=$(_memspace_newest)
    [[ $entry == "$before" || -z $_memspace_prompt_cwd ]] || _memspace_record "$@"
    _memspace_has_trap || _memspace_trap_exit # any command may have set one of its own
    [[ -z $_memspace_seen || $_memspace_seen == "$_memspace_entry" ]] || _memspace_lines=() # reloaded
    ((!_memspace_ran)) || _memspace_note_line
    [[ -z ${_memspace_withheld-} ]] || _memspace_is_off || _memspace_tell_withheld "$@"
    [[ -z $_memspace_marks ]] || builtin printf '\e]133;D;%s;memspace=%s\a' "$1" "$MEMSPACE_LINE"
    _memspace_entry=$entry
    _memspace_arm
}

# From PS0, in a subshell: the command may outlive the shell, which then saves it to its own file.
# Prints the newest entry.
_memspace_begin() {
    local entry= before=${_memspace_seen:-$_memspace_entry} number stamp text on=
    local file=$_memspace_spool/$_memspace_shell.scratch
    builtin umask 077
    # Through a file, which saves a fork. It gets nothing that the shell would not save itself.
    if ! _memspace_is_off && on=1 && _memspace_newest >>"$file"; then
        IFS= builtin read -r -d '' entry <"$file" || :
        : >|"$file"
    fi
    [[ -n $entry ]] || entry=$(_memspace_newest)
    while [[ $entry == *$'\n' ]]; do entry=${entry%?}; done
    builtin printf %s "$entry"
    [[ $entry != "$before" ]] || return 0
    _memspace_split "$entry"
    # The usual case is told here, since each page that a fork writes to is copied.
    if [[ $_memspace_ran == 1 && -n $on && -z $_memspace_was_off && $text != [[:space:]#]* ]] &&
        ((number == _memspace_next - 1)); then
        _memspace_write "$_memspace_shell.spool" "line=$MEMSPACE_LINE" state=begun "command=$text" \
            "cwd=$PWD" "worktree=${_memspace_worktree-}" "history=#$stamp"$'\n'"$text"
    else
        _memspace_typed[_memspace_ran]=$entry
        _memspace_record '' '' begun
    fi
} 2>/dev/null

# In a subshell, as the shell ends and saves its list: what neither PS0 nor a prompt has told of.
_memspace_end() {
    local entry=$(_memspace_newest) before=${_memspace_seen:-$_memspace_entry} state=begun
    builtin umask 077
    ((_memspace_version < 404)) || state=hidden # printed by `!!:p`, or PS0 would have seen it
    ((_memspace_ran)) || [[ $entry == "$before" ]] || _memspace_record '' '' "$state"
} >/dev/null 2>&1

# Through the file that _memspace_begin made, which saves a fork.
_memspace_has_trap() {
    local file=$_memspace_spool/$_memspace_shell.scratch shown=
    [[ -e $file ]] && builtin trap -p EXIT >>"$file" || return
    IFS= builtin read -r -d '' shown <"$file" || :
    : >|"$file"
    [[ $shown == *_memspace_end* ]]
}

# First, since the owner's own trap may exit. The status is left as that expects it.
_memspace_trap_exit() {
    eval "set -- $(builtin trap -p EXIT)"
    [[ ${3-} == *_memspace_end* ]] ||
        builtin trap -- '(s=$?; _memspace_end || :; exit $s) && :'$'\n'"${3-}" EXIT
}

# Keeps each line by its place in the list, to take it back if it is deleted from there.
_memspace_note_line() {
    local number stamp text typed earlier=$before last
    _memspace_split "$before"
    for typed in "${_memspace_typed[@]}"; do
        last=${number:-0}
        _memspace_split "$typed"
        if [[ $typed != "$earlier" ]]; then
            ((_memspace_added += number > last ? number - last : 1))
            [[ $text == ' '* ]] || _memspace_lines[_memspace_added]="$MEMSPACE_LINE $stamp $text"
        fi
        earlier=$typed
    done
    [[ $entry != "$typed" ]] || return 0
    last=${number:-0}
    _memspace_split "$entry"
    if [[ $typed == *history\ -[rn]* ]]; then
        _memspace_lines=()
    elif ((${number:-0} < last)); then
        _memspace_take_back
    elif ((number == last)) && [[ $typed != "$before" ]]; then # `fc` puts what it ran in its place
        _memspace_lines[_memspace_added]="$MEMSPACE_LINE $stamp $text"
    fi
}

# The lines that are in neither the list nor the file, but for those that a full list has dropped.
_memspace_take_back() {
    local place line stamp text most=${HISTSIZE:--1} all
    all=$(HISTTIMEFORMAT=$'\1' builtin history $((_memspace_added + 1000)))$'\n'
    for place in "${!_memspace_lines[@]}"; do
        line=${_memspace_lines[place]%% *} text=${_memspace_lines[place]#* }
        stamp=${text%% *} text=${text#* }
        [[ $all != *$'\1'"$text"$'\n'* ]] || continue
        unset '_memspace_lines[place]'
        ((most >= 0 && _memspace_added - place >= most)) ||
            command grep -qaxF -e "${text%%$'\n'*}" -- "${HISTFILE:-/dev/null}" ||
            _memspace_write "$_memspace_shell.spool" "line=$line" state=hidden "start=$stamp" \
                "size=${#text}"
    done
}

# What `!!:p` prints enters the list, with no prompt command before the next line.
_memspace_tell_printed() {
    local count=$((number - last_number)) number stamp text printed= all later=$entry each
    for ((each = 2; each <= count && each < 50; each++)); do
        all=$(_memspace_newest "$each")
        _memspace_split "${all%$'\n'"$later"}"
        later=$all
        # Before 4.4 this is asked after the command, which may have read in a file.
        ((_memspace_version >= 404)) || [[ $count -lt 50 && $text != *history\ -[rn]* ]] || return 0
        [[ $text == ' '* ]] || _memspace_is_comment || printed+="#$stamp"$'\n'$text$'\n'
    done
    [[ -z $printed ]] || _memspace_write "$_memspace_shell.spool" "line=${MEMSPACE_LINE}00000000" \
        state=hidden "history=$printed"
}

_memspace_record() {
    local number stamp text last_number last_stamp last_text saved code=$1 state=${3-} partial=
    local typed=${_memspace_typed[_memspace_ran]-} file=$_memspace_shell.spool
    _memspace_split "$before"
    last_number=${number:-0} last_stamp=$stamp last_text=$text
    _memspace_split "$entry"
    [[ -n $number && $entry != *"$number* $stamp "* ]] || return # edited, but never run
    [[ $_memspace_ran != 1 || $typed != "$before" ]] || return # a hidden command changed the list
    saved="#$stamp"$'\n'$text
    if [[ $_memspace_ran$state == 1begun || $state == hidden || $_memspace_version -lt 404 ]] &&
        ((number > last_number + 1)) && shopt -q cmdhist; then
        _memspace_is_off || _memspace_tell_printed
    fi
    # The list is too slow to go through for each line of a paste, and of no use once it is reloaded.
    if [[ $_memspace_ran -gt 1 && -n $state || $entry != "$typed" && $typed == *history\ -[rn]* ]]
    then
        _memspace_join_typed || return
    elif ((_memspace_ran > 1 || (_memspace_ran && number - last_number > 1))) ||
        { ((_memspace_ran)) && _memspace_is_comment; }; then
        _memspace_join_pasted || _memspace_join_typed || return
    elif [[ -n $_memspace_ignoredups && $text == "$last_text" ]] && ((number > last_number)); then
        builtin history -d "$number" && entry=$before
    fi
    if ((!_memspace_ran && _memspace_version >= 404)) && [[ ${PS0-} == *_memspace_ran* ]]; then
        state=${state:-begun} code= # a comment, or a syntax error
    fi
    [[ $text != ' '* || $state == hidden ]] || return
    if [[ -n ${_memspace_was_off-} ]] || _memspace_is_off; then
        _memspace_withheld+=$saved$'\n' _memspace_last_withheld=$entry
        text=${text%"${text##*[![:space:]]}"}
        _memspace_write "$file" "line=$MEMSPACE_LINE" state=hidden "size=${#text}"
        return
    fi
    local told=$_memspace_spool/$MEMSPACE_LINE.told # which knows only one line of a paste
    [[ ! -e $told || ($_memspace_ran -gt 1 && ! -s $told) ]] || state=hidden
    [[ -z $partial ]] || code= # the status and the output may be those of a hidden command
    [[ -z $_memspace_marks || -n $partial$state ]] || file=$MEMSPACE_LINE.held
    _memspace_write "$file" "line=$MEMSPACE_LINE" "state=$state" "finish=$2" "exit=$code" \
        "cwd=${_memspace_cwd:-$_memspace_prompt_cwd}" "worktree=${_memspace_worktree-}" \
        "command=$text" "history=$saved"
}

_memspace_write() {
    local file=$_memspace_spool/$1 try
    shift
    for ((try = 0; try < 50; try++)); do # if the file is gone, a sync took it, perhaps before the write
        [[ -e $file ]] || ((BASH_SUBSHELL)) || (builtin umask 077 && : >>"$file") || break
        builtin printf '%s\0' '' begin "start=${_memspace_start:-$stamp}" "$@" end >>"$file" || break
        [[ ! -e $file ]] || break
    done
}

# Whether the shell is set to keep its history off the disk. Before 4.0, `-o history` is not to be
# trusted at a prompt.
_memspace_is_off() {
    [[ -z ${HISTFILE-} || $HISTFILE -ef /dev/null || ${HISTSIZE-} == 0 || ${HISTFILESIZE-} == 0 ]] ||
        { ((_memspace_version >= 400)) && [[ ! -o history ]]; }
}

# With a history file again, the shell saves what it still holds from the time without one.
_memspace_tell_withheld() {
    local stamp=$2
    [[ $(_memspace_newest 1000000) != *"$_memspace_last_withheld"* ]] ||
        _memspace_write "$_memspace_shell.spool" "line=${MEMSPACE_LINE}000000000" state=hidden \
            "history=$_memspace_withheld"
    _memspace_withheld=
}

_memspace_is_comment() { [[ ${text#"${text%%[![:space:]]*}"} == '#'* ]]; }

# Pasted lines share one prompt and one status, so they are one command. Sets the caller's $text,
# $stamp and $saved (as a history file has them), and $partial if a command ran that is not there.
_memspace_join_pasted() {
    local count=1 commands=0 most=$_memspace_ran joined= first=$stamp all later=$entry repeated=
    local by_line= opening=
    shopt -q cmdhist || [[ $entry != "$typed" ]] || by_line=1 most=1000 # an entry for each line
    saved=
    while _memspace_is_new; do
        if [[ $text != ' '* || -n $by_line ]]; then
            _memspace_is_comment || { opening=$text && ((++commands <= most)); } || break
            joined=$text${joined:+$'\n'}$joined first=$stamp saved="#$stamp"$'\n'$text$'\n'$saved
        fi
        [[ $text != "$last_text" ]] || repeated=1
        ((number > last_number + 1)) || [[ ${HISTCONTROL-} == *erasedups* ]] || break
        count=$((count + 1))
        all=$(_memspace_newest "$count")
        ((${#all} > ${#later})) || break
        _memspace_split "${all:0:${#all}-${#later}-1}"
        later=$all
    done
    text=$joined stamp=$first
    if [[ -z $by_line ]]; then
        ((commands == _memspace_ran)) || partial=1
    elif ((_memspace_ran > 1)); then # nothing tells which lines start a command
        partial=1
        [[ $'\n'$text != *$'\n '* ]] || state=hidden
    else
        [[ $opening != ' '* ]] || state=hidden
    fi
    # Entries beyond those came from elsewhere, as by `history -r`.
    ((commands && commands <= most))
}

# The same, from the entries that were newest as each command started.
_memspace_join_typed() {
    local each earlier=$before joined=
    saved= partial=
    for each in ${_memspace_typed[@]+"${_memspace_typed[@]}"}; do
        _memspace_split "$each"
        if [[ $each == "$earlier" || $text == ' '* ]] || _memspace_is_comment; then
            partial=1
        else
            joined+=${joined:+$'\n'}$text saved+="#$stamp"$'\n'$text$'\n'
        fi
        earlier=$each
    done
    text=$joined
    [[ -n $text ]]
}

# Whether the entry was added since the last prompt. erasedups renumbers the list, and may have
# erased the entry that was newest then, so there the time decides.
_memspace_is_new() {
    ((number <= last_number)) || return 0
    [[ ${HISTCONTROL-} == *erasedups* && $stamp$last_stamp != *[!0-9]* ]] || return
    ((stamp > last_stamp)) || [[ $stamp == "$last_stamp" && $text != "$last_text" && -z $repeated ]]
}

_memspace_arm() {
    local mark='\!'
    _memspace_ran=0 _memspace_start= _memspace_cwd= _memspace_seen= _memspace_was_off=
    [[ $PWD == "${_memspace_prompt_cwd-}" ]] || _memspace_find_worktree
    _memspace_typed=() _memspace_prompt_cwd=$PWD
    ! _memspace_is_off || _memspace_was_off=1
    ((_memspace_version < 404)) || _memspace_next=$((${mark@P} + 1))
    [[ ${PROMPT_COMMAND[*]-} != _memspace_precmd?"$_memspace_tail" ]] ||
        _memspace_seen=$_memspace_entry
    export MEMSPACE_LINE=$_memspace_shell-$((++_memspace_count))
    if ((_memspace_version >= 404)) && [[ ${PS0-} != *_memspace_ran* ]] && shopt -q promptvars; then
        PS0=${PS0-}$_memspace_ps0
        export -n PS0
    fi
    # A repeat and a hidden command both leave the list as it was, so repeats are let in, and
    # taken out again by _memspace_record. Before 4.0, each that is taken out makes the shell
    # append an old line to its file again.
    _memspace_ignoredups=
    ((_memspace_version >= 400)) || return 0
    [[ ${HISTCONTROL-} == *ignoredups* || ${HISTCONTROL-} == *ignoreboth* ]] || return 0
    local own=$HISTCONTROL rest=${HISTCONTROL//ignoreboth/ignorespace}
    local -n unnoticed=HISTCONTROL 2>/dev/null || return 0
    _memspace_ignoredups=1 HISTCONTROL=${rest//ignoredups/}
    builtin printf -v unnoticed %s "$own" # children inherit this, but bash does not read it again
}

# A worktree may be gone by the next sync, and with it the only sign of its repository.
_memspace_find_worktree() {
    local folder=$PWD link=
    until [[ -e $folder/.git || ! -d $folder/.. || $folder -ef $folder/.. ]]; do folder+=/..; done
    [[ ! -f $folder/.git || ! -r $folder/.git ]] || IFS= builtin read -r link <"$folder/.git" || :
    _memspace_worktree=${link:+$folder$'\n'$link}
}

# First, to see $? and the history as the command left them; and last, to see what the others did.
_memspace_install() {
    local each kept=() first=_memspace_precmd$'\n'
    for each in ${PROMPT_COMMAND[@]+"${PROMPT_COMMAND[@]}"}; do
        each=${each#"$first"} each=${each//$'\n'"$_memspace_tail"/$'\n:'} each=${each%$'\n:'}
        case $each in '' | : | _memspace_precmd | "$_memspace_tail" | "${kept[0]-}") continue ;; esac
        kept[${#kept[@]}]=$each
    done
    if ((_memspace_version < 501)); then
        PROMPT_COMMAND=$first${kept[0]+${kept[0]}$'\n'}$_memspace_tail
        export -n PROMPT_COMMAND
    elif ((${#kept[@]} == 0)) || _memspace_reads_pipestatus "${kept[0]}"; then
        PROMPT_COMMAND=(_memspace_precmd ${kept[@]+"${kept[@]}"} "$_memspace_tail")
    else # other tools expect to find their own commands in the first element
        kept[0]=$first${kept[0]}
        PROMPT_COMMAND=("${kept[@]}" "$_memspace_tail")
    fi
}

_memspace_rescue() {
    _memspace_install
    _memspace_trap_exit
    _memspace_entry=$(_memspace_newest)
    _memspace_arm
}

# Only an element of its own starts with the command's PIPESTATUS.
_memspace_reads_pipestatus() {
    [[ $1$(set -f; IFS=$' ;\n'; declare -f -- $1 2>/dev/null) == *PIPESTATUS* ]]
}

if [[ -z ${_memspace_shell-} ]]; then
    _memspace_shell=bash-$$-$RANDOM$RANDOM$RANDOM
    _memspace_version=$((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1]))
    _memspace_count=0 _memspace_added=0 _memspace_lines=() _memspace_marks= _memspace_lost=1 _memspace_dot=.
    _memspace_entry=$(_memspace_newest)
    # `exec` saves the list too, but runs no trap. The word that is added expands to nothing.
    ((_memspace_version >= 404)) || alias exec='exec $(_memspace_end)'
    [[ -n ${EPOCHREALTIME-} ]] || _memspace_epoch=$(($(command date +%s) - SECONDS))

    # ${dot#${dot/x/WORDS}} is always empty: it serves to carry out the assignments in WORDS.
    _memspace_ps0='${_memspace_dot#${_memspace_dot/x/"$((++_memspace_ran))'
    _memspace_ps0+='${_memspace_start:=${EPOCHREALTIME-}}${_memspace_cwd:=$PWD}'
    _memspace_ps0+='${_memspace_typed[_memspace_ran]:=$(_memspace_begin)}"}}'
    # A loop over nothing fires no DEBUG trap, which a theme would take for the next command.
    # It has a turn only if a theme has overwritten _memspace_precmd.
    _memspace_tail='for _ in '
    ((_memspace_version < 501)) || _memspace_tail+='$_memspace_lost '
    _memspace_tail+='${_memspace_dot#${_memspace_dot/x/"${_memspace_lost:=1}'
    _memspace_tail+='${_memspace_seen:=$(_memspace_newest)}"}}; do _memspace_rescue; done'

    if ((_memspace_version >= 404)) && [[ -n ${MEMSPACE_TTY-} && $MEMSPACE_TTY == "$(tty)" ]]; then
        _memspace_marks=1 _memspace_ps0+='\e]133;C;memspace=${MEMSPACE_LINE}\a'
    fi
    _memspace_arm
    _memspace_prompt_cwd= # the history file is read after this, and its last line is not news
fi
_memspace_install

# Tells `run`, `pipe` and `fix` the line that they are part of.
declare -F memspace >/dev/null || function memspace {
    local number stamp text entry
    if [[ ${1-} == run || ${1-} == pipe || ${1-} == fix ]]; then
        entry=$(_memspace_newest)
        _memspace_split "$entry"
        [[ $entry == "${_memspace_seen-}" || $text == ' '* ]] || _memspace_is_off ||
            local -x MEMSPACE_TYPED=$text
    fi
    command memspace "$@"
}
