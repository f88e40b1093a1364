#compdef sbxctl
# Completion of sbxctl for zsh. The build fills in the verbs and options from sbxctl's tables.

_sbxctl_verbs() {
	local -a verbs=(
#@ZSH_VERB_NAMES@
	)
	_describe -t verbs verb verbs
}

_sbxctl_sandboxes() {
	local -a found=($(sbxctl list "$@" 2>/dev/null | awk 'NR > 1 { print $1; if ($2 != "-") print $2 }'))
	local expl
	_wanted sandboxes expl sandbox compadd -a found
}

# The changes of the sandbox that the first operand names. The arguments are for status.
_sbxctl_changes() {
	local -a found=(${(0)"$(sbxctl status -z "$@" -- ${(Q)line[1]} 2>/dev/null)"})
	local expl
	_wanted changes expl change compadd -- ${found#??}
}

_sbxctl_pathspecs() {
	if compset -P ':/'; then
		_sbxctl_paths
		return
	fi
	_sbxctl_changes --relative
	_files
}

_sbxctl_paths() {
	local base=$(sbxctl inspect -- ${(Q)line[1]} 2>/dev/null | sed -n 's/^base: //p')
	_sbxctl_changes
	[[ -z $base ]] || _files -W base
}

_sbxctl_jobs() {
	local -a found=(${(f)"$(sbxctl jobs 2>/dev/null | awk 'NR > 1 { print $1 }')"})
	local expl
	_wanted jobs expl job compadd -a found
}

_sbxctl_profiles() {
	local -a found=($(sbxctl profiles 2>/dev/null | awk 'NR > 1 { print $1 }'))
	local expl
	_wanted profiles expl profile compadd -a found
}

_sbxctl_agents() {
	local -a found=($(sbxctl profiles 2>/dev/null | awk 'NR > 1 && $2 != "-" { print $1 }'))
	local expl
	_wanted agents expl agent compadd -a found
}

_sbxctl_checkpoints() {
	local -a found=(${(f)"$(sbxctl history -- ${(Q)line[1]} 2>/dev/null | awk 'NR > 1 { print $1 }')"})
	local expl
	_wanted checkpoints expl checkpoint compadd -a found
}

_sbxctl_arguments() {
	local -a specs
	local takes_command divider=${words[(i)--]}

	case $words[1] in
#@ZSH_VERBS@
	esac

	if [[ -n $takes_command ]] && ((divider < CURRENT)); then
		shift divider words
		((CURRENT -= divider))
		_normal
	else
		_arguments -S : $specs
	fi
}

_arguments -A '-*' : \
	'(- : *)--help[list the verbs]' \
	'(- : *)--version[show the version]' \
	':verb:_sbxctl_verbs' \
	'*:: :_sbxctl_arguments'
