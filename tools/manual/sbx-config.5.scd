sbx-config(5)

# NAME

sbx-config - the config file and the manifests of sbx

# SYNOPSIS

_$XDG_CONFIG_HOME/sbx/config.json_, else _~/.config/sbx/config.json_

# DESCRIPTION

The config is one JSON object, and is trusted as the command line is. It need
not exist. One that cannot be read, or has an unknown or repeated key, stops sbx.

A _policy_ below is an object whose keys are the POLICY options of *sbxctl*(1)
in snake case. An option that repeats is a list, and *env* is an object.

*defaults*
	The policy that every new sandbox starts with.

*profiles*
	Policies by name, for *--profile*. One replaces a shipped profile of the
	same name. One with the key _agent_ describes a coding agent, for
	*sbxctl agent*.

*plugins*._NAME_.*grants*
	What an untrusted source may ask for under *--plugin* _NAME_. *env* maps
	a variable inside to the one of yours that it may be read from. *allow_host* is a list of hosts. *secrets* holds, by name, objects with
	*source*, *url*, *header*, *prefix* and *url_env*: the proxy adds the value
	to requests, and it never enters the sandbox.

*shell*
	Governs the commands that *serve* and *mcp* start: *allowlist*,
	*denylist_patterns*, *default_timeout_ms*, *max_timeout_ms*,
	*max_bg_timeout_ms*, *max_output_bytes*, *inherit_env*, *allowed_env*,
	*working_dir*, *max_concurrent_jobs* and *job_retention_secs*.

*trash*
	*keep* is how long the trash holds what is not work (7d). Past *size* (10G)
	it drops ignored output, homes and /tmp, oldest first, and never work.

*container_engine*
	The start of the argument list that runs podman or docker.

# MANIFESTS

A manifest (*--manifest*) is a policy that is not trusted. It may set *env*,
*protect*, *hide*, lower limits, a stricter *git* or *net*, and the *allow_host*
and *secret* entries that the config grants to its plugin. Anything else is
refused by name before a process starts.

# EXAMPLES

A config:

```
{"defaults": {"hide": [".env*"], "memory": "4G"},
 "plugins": {"pdf": {"grants": {
   "env": {"API_KEY": "PDF_KEY"},
   "allow_host": ["api.example.com"]}}}}
```

A manifest that uses those grants:

```
{"env": {"API_KEY": {"type": "process_env", "name": "PDF_KEY"}},
 "allow_host": ["api.example.com"]}
```

# SEE ALSO

*sbxctl*(1)
