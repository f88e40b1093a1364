# shellcheck shell=bash
# Completion of sbxctl for bash. The build fills in the verbs and options from sbxctl's tables.

# Sets `options` (what each one's value is; empty for a switch) and `operands` (what each is; the
# last one stands for all that follow) for the verb $1.
_sbxctl_describe() {
	case $1 in
#@BASH_VERBS@
	*) operands=(nothing) ;;
	esac
}

_sbxctl_sandboxes() {
	sbxctl list "$@" 2>/dev/null | awk 'NR > 1 { print $1; if ($2 != "-") print $2 }'
}

# Adds to `words` the changes of the sandbox `sandbox`, and the files below the directory $1 that
# start with $2. Any other argument is for status.
_sbxctl_add_paths() {
	local path

	compopt -o filenames 2>/dev/null
	while IFS= read -rd '' path; do
		words+=("${path#??}")
	done < <(sbxctl status -z "${@:3}" -- "$sandbox" 2>/dev/null)
	[[ $1 ]] || return 0
	while IFS= read -r path; do
		[[ -d $1/$path && ! -d $path ]] && path+=/ && compopt -o nospace 2>/dev/null
		words+=("$path")
	done < <(cd -- "$1" 2>/dev/null && compgen -f -- "$2")
}

_sbxctl_base() {
	sbxctl inspect -- "$sandbox" 2>/dev/null | sed -n 's/^base: //p'
}

# Offers the words of the kind $1 that start with $2. No word is ever expanded.
_sbxctl_offer() {
	local -a words=()
	local word

	case $1 in
	choices*) read -ra words <<<"${1#choices}" ;;
	files) compopt -o default 2>/dev/null ;;
	directories) compopt -o dirnames 2>/dev/null ;;
	command) mapfile -t words < <(compgen -c -- "$2") ;;
	sandboxes) mapfile -t words < <(_sbxctl_sandboxes) ;;
	trash) mapfile -t words < <(_sbxctl_sandboxes --trash) ;;
	pathspecs)
		compopt -o default 2>/dev/null
		_sbxctl_add_paths . "$2" --relative
		;;
	paths) _sbxctl_add_paths "$(_sbxctl_base)" "$2" ;;
	jobs) mapfile -t words < <(sbxctl jobs 2>/dev/null | awk 'NR > 1 { print $1 }') ;;
	profiles) mapfile -t words < <(sbxctl profiles 2>/dev/null | awk 'NR > 1 { print $1 }') ;;
	agents)
		mapfile -t words < <(sbxctl profiles 2>/dev/null | awk 'NR > 1 && $2 != "-" { print $1 }')
		;;
	checkpoints)
		mapfile -t words < <(sbxctl history -- "$sandbox" 2>/dev/null | awk 'NR > 1 { print $1 }')
		;;
	verbs)
		words=(
#@BASH_VERB_NAMES@
		)
		;;
	esac
	for word in "${words[@]}"; do
		[[ $word != "$2"* ]] || COMPREPLY+=("$word")
	done
}

_sbxctl() {
	local -A options=()
	local -a operands=()
	local current=${COMP_WORDS[COMP_CWORD]} verb='' value='' option='' divided='' count=0 i word
	local sandbox=''
	COMPREPLY=()

	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ $word == [=:] ]]; then # bash splits a word at these
			value=${option:-nothing}
		elif [[ $value ]]; then
			value='' option=''
		elif [[ $word == -- && ! $divided ]]; then
			divided=1
			if [[ $verb && ${operands[-1]} == command ]] && declare -F _command_offset >/dev/null; then
				_command_offset $((i + 1))
				return
			fi
		elif [[ $word == -* && ! $divided ]]; then
			value=${options[$word]-} option=$value
		elif [[ $verb ]]; then
			sandbox=${sandbox:-$word} count=$((count + 1))
		else
			verb=$word
			_sbxctl_describe "$verb"
		fi
	done

	if [[ $verb && ! $option && ${COMP_WORDS[COMP_CWORD - 1]}$current == :/* &&
		${operands[count]-${operands[-1]}} == pathspecs ]]; then
		_sbxctl_offer paths "${current#/}"
		COMPREPLY=("${COMPREPLY[@]/#//}")
	elif [[ $value ]]; then
		_sbxctl_offer "$value" "${current#=}"
	elif [[ ! $verb && $current == -* ]]; then
		_sbxctl_offer 'choices --help --version' "$current"
	elif [[ ! $verb ]]; then
		_sbxctl_offer verbs "$current"
	elif [[ $current == -* && ! $divided ]]; then
		_sbxctl_offer "choices ${!options[*]}" "$current"
	else
		_sbxctl_offer "${operands[count]-${operands[-1]}}" "$current"
	fi
}

complete -F _sbxctl sbxctl
