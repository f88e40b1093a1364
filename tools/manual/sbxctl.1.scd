sbxctl(1)

# NAME

sbxctl - run untrusted commands on a copy-on-write view of a project

# SYNOPSIS

*sbxctl* _VERB_ [_OPTION_...] [_OPERAND_...]

*sbxctl --version*

# DESCRIPTION

A *sandbox* starts from a *base*: a directory, a git revision, or nothing. Its
commands see a *workspace*, a copy-on-write view of the base at the base's own
path, with a private home and /tmp, no network and no credentials. Only *apply*,
*undo* and *fetch* ever write to the base.

Options may come before or after operands, as *--name* _value_ or
*--name=*_value_. Everything after *--* is a command or an operand. Results go
to stdout, and all else to stderr.

*--json*
	Report as JSON. For *run* and *exec*, capture the output, and print one
	object when the command has ended.

*-q, --quiet*
	Write only errors and losses to stderr. A loss is what went to the trash, or
	a change that a patch lacks.

*-h, --help*
	Show the help of the verb.

_ID_
	A sandbox's name, its id, or a unique start of the id or of its part after
	the underscore. *@* is the newest sandbox of this project, and is the default
	if you give no operand.

_PATHSPEC_
	As in git. It counts from the current directory, or from the workspace's root
	if it starts with *:/*.

_PATH_
	In the workspace, it always counts from the root.

_GLOB_
	A pattern as in *gitignore*(5).

_DUR_
	30 (seconds), 500ms, 30s, 5m, 2h or 7d.

_SIZE_
	4096 (bytes), 64K, 512M or 2G.

_CHECKPOINT_
	A number that *history* lists.

# VERBS

@MAN_VERBS@
# POLICY

What a sandbox is made of and may do. It is fixed when the sandbox is made,
except that *allow* changes its hosts.

@MAN_POLICY@
# EXEC

How one command runs. *run* starts in the directory where it was called if the
workspace has it; otherwise a command starts at the workspace's root. With
*--max-output* and no *--json*, the head and the tail of each stream are printed
when the command has ended.

@MAN_EXEC@
# EXIT STATUS

*run*, *agent*, *exec*, *wait* and *attach* exit with the command's status, or
with:

*75*
	You detached from a session, which goes on.

*124*
	The command timed out.

*125*
	sbx refused or failed, or was called wrongly.

*126*, *127*
	The command cannot be executed, or was not found.

*128* + _N_
	Signal _N_ ended the command.

The other verbs exit with 0 on success, 1 on failure, and 2 if they were called
wrongly.

# ENVIRONMENT

*SBX_STATE_DIR*
	Where the sandboxes are kept. The default is $XDG_STATE_HOME/sbx, else
	~/.local/state/sbx.

*XDG_CONFIG_HOME*
	Holds sbx/config.json. The default is ~/.config.

*SBX_PAGER*, *PAGER*
	The shell command that pages a diff on a terminal. The default is *less*(1).
	An empty value turns paging off.

*SBX_DETACH_KEY*
	The key that leaves a session, such as ctrl-] or ctrl-q, or none. The default is
	Ctrl with the backslash key.

*NO_COLOR*
	Turns colour off.

# EXAMPLES

Run a script that you have not read, then decide what to keep:

	sbxctl run -- ./install.sh

Let Claude Code work on this project, and then choose among its changes:

```
sbxctl agent claude --keep
sbxctl review
```

Let an agent work on a commit, put the tests back, run them, and take the patch:

```
id=$(sbxctl create --rev HEAD)
sbxctl exec "$id" -- ./agent
sbxctl restore "$id" tests
sbxctl exec "$id" -- make test && sbxctl diff "$id" >fix.patch
sbxctl destroy "$id"
```

# SEE ALSO

*sbx-config*(5), *bwrap*(1), *gitglossary*(7)
