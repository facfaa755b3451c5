function _memspace_preexec --on-event fish_preexec --argument-names text
    set -g _memspace_count (math $_memspace_count + 1)
    set -gx MEMSPACE_LINE $_memspace_shell-$_memspace_count
    set -g _memspace_cwd $PWD
    set -g _memspace_hidden 1
    if string match -qr '^( |\s*$)' -- $text
    else if _memspace_is_off; or _memspace_is_refused $text
        _memspace_hide $text
    else
        set -e _memspace_hidden
        _memspace_find_worktree
        _memspace_write begun.spool state=begun cwd=$PWD "worktree=$_memspace_worktree" command=$text
        string match -qr 'memspace (run|pipe)' -- $text
        and set -gx MEMSPACE_TYPED $text
    end 2>/dev/null
    set -q _memspace_marks
    and printf '\e]133;C;memspace=%s\a' $MEMSPACE_LINE
end

function _memspace_postexec --on-event fish_postexec
    set -l code $status
    set -q _memspace_cwd; or return
    set -q _memspace_hidden; or _memspace_record $code $argv[1] 2>/dev/null
    set -q _memspace_marks
    and printf '\e]133;D;%s;memspace=%s\a' $code $MEMSPACE_LINE
    set -e _memspace_cwd
    set -eg MEMSPACE_TYPED
end

function _memspace_record --argument-names code text
    if _memspace_is_off
        _memspace_hide $text milliseconds=$CMD_DURATION
        return
    end
    set -l ending spool
    set -l state
    if test -e $_memspace_spool/$MEMSPACE_LINE.told
        set state hidden
    else if set -q _memspace_marks
        set ending held
    end
    _memspace_write $ending "state=$state" exit=$code milliseconds=$CMD_DURATION \
        cwd=$_memspace_cwd "worktree=$_memspace_worktree" command=$text
end

function _memspace_hide --argument-names text
    set -l size (string length -- (string trim -- $text | string collect))
    _memspace_write spool state=hidden size=$size $argv[2..-1]
end

# fish has no clock, so each entry gets a file, whose own time says when it was written.
function _memspace_write --argument-names ending
    set -l file $_memspace_spool/$MEMSPACE_LINE.$ending
    # A redirection that fails cannot be silenced.
    test -d $_memspace_spool -a -w $_memspace_spool -a -x $_memspace_spool; or return

    set -l mask $umask
    set -g umask 077
    # If the file is gone, a sync took it, perhaps before the write.
    for try in {1,2,3,4,5}{0,1,2,3,4,5,6,7,8,9}
        printf '%s\0' '' begin line=$MEMSPACE_LINE $argv[2..-1] end >>$file
        test -e $file -o ! -d $_memspace_spool; and break
    end
    set -g umask $mask
end

# Whether the shell is set to keep its history off the disk.
function _memspace_is_off
    test -n "$fish_private_mode"; and return
    set -q fish_history; and test -z "$fish_history"
end

function _memspace_is_refused
    functions -q fish_should_add_to_history; and not fish_should_add_to_history $argv >/dev/null
end

# A worktree may be gone by the next sync, and with it the only sign of its repository.
function _memspace_find_worktree
    test "$PWD" != "$_memspace_worktree_of"; or return
    set -g _memspace_worktree_of $PWD
    set -g _memspace_worktree
    set -l folder (builtin pwd -P)
    while test -n "$folder"; and not test -e "$folder/.git"
        set folder (string replace -r '/?[^/]*$' '' -- "$folder")
    end
    test -f "$folder/.git"; and test -r "$folder/.git"; and read -l link <"$folder/.git"
    and set -g _memspace_worktree "$folder"\n"$link"
end

if not set -q _memspace_shell
    set -g _memspace_shell fish-$fish_pid-(random)(random)(random)
    set -g _memspace_count 0
    set -q MEMSPACE_TTY; and test "$MEMSPACE_TTY" = (tty)
    and set -g _memspace_marks
end
