# Completion of sbxctl for fish. The build fills in the verbs and options from sbxctl's tables.

# The verb and the operands so far.
function __sbxctl_words
    string match -v -- '-*' (commandline -opc)[2..]
end

# Whether the verb is VERB, and an option may come next.
function __sbxctl_in -a verb
    set -l words (__sbxctl_words)
    test "$words[1]" = $verb; and not contains -- -- (commandline -opc)
end

# Whether the verb is VERB, and the number of operands compares so to INDEX.
function __sbxctl_at -a verb comparison index
    set -l words (__sbxctl_words)
    test "$words[1]" = $verb; and test (math (count $words) - 1) $comparison $index
end

function __sbxctl_in_command -a verb
    set -l words (__sbxctl_words)
    test "$words[1]" = $verb; and contains -- -- (commandline -opc)
end

function __sbxctl_command
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct))
end

function __sbxctl_sandboxes
    sbxctl list $argv 2>/dev/null | awk 'NR > 1 { print $1; if ($2 != "-") print $2 }'
end

# The changes of the sandbox that the first operand names. The arguments are for status.
function __sbxctl_changes
    sbxctl status -z $argv -- (__sbxctl_words)[2] 2>/dev/null | string split0 | string sub -s 3
end

function __sbxctl_pathspecs
    if string match -q -- ':/*' (commandline -ct)
        __sbxctl_changes | string replace -r '^' ':/'
        return
    end
    __sbxctl_changes --relative
    __fish_complete_path (commandline -ct)
end

function __sbxctl_paths
    __sbxctl_changes
    for base in (sbxctl inspect -- (__sbxctl_words)[2] 2>/dev/null | sed -n 's/^base: //p')
        __fish_complete_path $base/(commandline -ct) | string replace -- $base/ ''
    end
end

function __sbxctl_jobs
    sbxctl jobs 2>/dev/null | awk 'NR > 1 { print $1 }'
end

function __sbxctl_profiles
    sbxctl profiles 2>/dev/null | awk 'NR > 1 { print $1 }'
end

function __sbxctl_agents
    sbxctl profiles 2>/dev/null | awk 'NR > 1 && $2 != "-" { print $1 }'
end

function __sbxctl_checkpoints
    sbxctl history -- (__sbxctl_words)[2] 2>/dev/null | awk 'NR > 1 { print $1 }'
end

complete -c sbxctl -f
complete -c sbxctl -n __fish_use_subcommand -l help -d 'list the verbs'
complete -c sbxctl -n __fish_use_subcommand -l version -d 'show the version'
#@FISH_VERBS@
