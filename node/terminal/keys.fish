function _memspace_pick
    set -lx MEMSPACE_QUERY (string sub -l 2000 -- (string join " " -- (commandline)))
    MEMSPACE history --pick | read -lz picked
    set -l code $pipestatus[1]
    printf '\e[?2004h' # fish takes it that pastes are still bracketed
    if test $code = 0
        commandline -r -- (string split -rm1 -f1 \n -- $picked)
    else if test $code != 130
        echo "memspace: Ctrl-R failed with status $code. Try `memspace doctor`." >&2
        string repeat -N -n (math (count (fish_prompt)) + (commandline -L) - 1) \n
    end
    commandline -f repaint
end

# At the first prompt, since conf.d is read before config.fish binds any key.
function _memspace_bind --on-event fish_prompt
    functions -e _memspace_bind
    test -z "$_memspace_take_key"; and bind --user \cr &>/dev/null; and return
    bind \cr _memspace_pick
    bind -M insert \cr _memspace_pick
end
