/* Where tools keep credentials and histories. Data only: masks.c turns it into paths. */
#include "launcher/host/mask_table.h"

#include <stddef.h>

#define CONFIG(below) ".config" below, "XDG_CONFIG_HOME" below
#define DATA(below) ".local/share" below, "XDG_DATA_HOME" below
#define CACHE(below) ".cache" below, "XDG_CACHE_HOME" below

/* clang-format off */
const struct masked_directory masked_directories[] = {
	/* Keys, keyrings and password managers. */
	{ "", NULL, ".ssh .gnupg .netrc .authinfo* .git-credentials .gitcookies .password-store "
		    ".pki .Xauthority .vault-token .op .lpass .pgpass .my.cnf .mylogin.cnf "
		    ".awsvault .doppler .minisign .smbcredentials .msmtprc .fetchmailrc "
		    ".curlrc .wgetrc",
	  MASK_SMALL },
	{ CONFIG(""), "op sops age gopass gh hub glab-cli tea keybase", MASK_SMALL },
	{ CONFIG(""), "1Password Bitwarden*", MASK_LARGE },
	{ CONFIG("/git"), "credentials", MASK_SMALL },
	{ CONFIG("/git"), "config", MASK_IF_SECRET },
	{ CONFIG("/fish"), "config.fish fish_variables", MASK_IF_SECRET },
	{ "", NULL, ".env* .gitconfig .hgrc .profile .bashrc .bash_profile .bash_aliases .zshrc "
		    ".zshenv .zprofile", MASK_IF_SECRET },
	{ DATA(""), "keyrings kwalletd pki gopass lpass rbw python_keyring", MASK_SMALL },

	/* Clouds. */
	{ "", NULL, ".aws .azure .kube .docker .oci .aliyun .s3cfg .boto .gsutil .terraformrc "
		    ".databrickscfg .modal.toml .cloudflared .sentryclirc .kaggle "
		    ".passwd-s3fs .civo.json .dogrc .edgerc .upstash.json .vultr-cli.yaml",
	  MASK_SMALL },
	{ CONFIG(""), "gcloud doctl hcloud scw linode-cli rclone netlify stripe ngrok argocd",
	  MASK_SMALL },
	{ CONFIG(""), "cachix com.vercel.cli fastly snowflake", MASK_SMALL },
	{ CONFIG("/.wrangler"), "config", MASK_SMALL },
	{ CONFIG("/configstore"), "firebase-tools.json snyk.json", MASK_SMALL },
	{ CONFIG("/containers"), "auth.json", MASK_SMALL },
	{ CONFIG("/helm"), "registry repositories.yaml", MASK_SMALL },
	{ CONFIG("/openstack"), "clouds.yaml secure.yaml", MASK_SMALL },
	{ DATA(""), "com.vercel.cli", MASK_SMALL },
	{ ".circleci", NULL, "cli.yml", MASK_SMALL },
	{ ".convex", NULL, "config.json", MASK_SMALL },
	{ ".databricks", NULL, "token-cache.json", MASK_SMALL },
	{ ".e2b", NULL, "config.json", MASK_SMALL },
	{ ".expo", NULL, "state.json", MASK_SMALL },
	{ ".railway", NULL, "config.json", MASK_SMALL },
	{ ".snowflake", "SNOWFLAKE_HOME", "config.toml connections.toml", MASK_SMALL },
	{ ".okta", NULL, "okta.yaml", MASK_SMALL },
	{ ".snowsql", NULL, "config", MASK_SMALL },
	{ ".supabase", NULL, "access-token", MASK_SMALL },
	{ ".twilio-cli", NULL, "config.json", MASK_SMALL },
	{ ".fly", "FLY_CONFIG_DIR", "config.yml", MASK_SMALL },
	{ ".pulumi", "PULUMI_HOME", "credentials.json", MASK_SMALL },
	{ ".terraform.d", NULL, "credentials.tfrc.json", MASK_SMALL },
	{ ".wrangler", NULL, "config", MASK_SMALL },

	/* Build tools and registries. */
	{ "", NULL, ".npmrc .yarnrc .yarnrc.yml .bunfig.toml .pypirc .condarc .mambarc .gemrc",
	  MASK_SMALL },
	{ CONFIG(""), ".bunfig.toml", MASK_SMALL },
	{ CONFIG("/composer"), "auth.json", MASK_SMALL },
	{ CONFIG("/dart"), "pub-credentials.json pub-tokens.json", MASK_SMALL },
	{ CONFIG("/mise"),
	  "age.txt github_tokens.toml gitlab_tokens.toml forgejo_tokens.toml", MASK_SMALL },
	{ ".config/mise", "MISE_CONFIG_DIR",
	  "age.txt github_tokens.toml gitlab_tokens.toml forgejo_tokens.toml", MASK_SMALL },
	{ CONFIG("/go"), "env", MASK_IF_SECRET },
	{ CONFIG("/nix"), "netrc", MASK_SMALL },
	{ CONFIG("/nix"), "nix.conf", MASK_IF_SECRET },
	{ CONFIG("/pdm"), "config.toml", MASK_IF_SECRET },
	{ CONFIG("/pnpm"), "config.yaml", MASK_IF_SECRET },
	{ CONFIG("/pypoetry"), "config.toml", MASK_IF_SECRET },
	{ CONFIG("/uv"), "uv.toml", MASK_IF_SECRET },
	{ CONFIG("/NuGet"), "NuGet.Config", MASK_SMALL },
	{ CONFIG("/pip"), "pip.conf", MASK_SMALL },
	{ CONFIG("/pnpm"), "rc auth.ini", MASK_SMALL },
	{ CONFIG("/pypoetry"), "auth.toml", MASK_SMALL },
	{ DATA("/gem"), "credentials", MASK_SMALL },
	{ DATA("/uv"), "credentials", MASK_SMALL },
	{ ".bundle", "BUNDLE_USER_HOME", "config", MASK_SMALL },
	{ ".cargo", "CARGO_HOME", "credentials*", MASK_SMALL },
	{ ".cargo", "CARGO_HOME", "config config.toml", MASK_IF_SECRET },
	{ ".composer", "COMPOSER_HOME", "auth.json", MASK_SMALL },
	{ ".conan2", "CONAN_HOME", ".conan.db credentials.json source_credentials.json", MASK_SMALL },
	{ ".dotnet/corefx", NULL, "cryptography", MASK_SMALL },
	{ ".gem", NULL, "credentials", MASK_SMALL },
	{ ".gradle", "GRADLE_USER_HOME", "gradle.properties", MASK_SMALL },
	{ ".hex", "HEX_HOME", "hex.config", MASK_SMALL },
	{ ".ivy2", NULL, ".credentials", MASK_SMALL },
	{ ".m2", NULL, "settings.xml settings-security.xml", MASK_SMALL },
	{ ".nuget/NuGet", NULL, "NuGet.Config", MASK_SMALL },
	{ ".pip", NULL, "pip.conf", MASK_SMALL },
	{ ".rattler", NULL, "credentials.json", MASK_SMALL },
	{ ".sbt", NULL, ".credentials", MASK_SMALL },
	{ ".wasmer", "WASMER_DIR", "wasmer.toml", MASK_SMALL },

	/* Agents, editors and model hubs. */
	{ "", NULL, ".claude.json* .aider.conf.yml .mcp-auth", MASK_SMALL },
	{ CONFIG(""), "anthropic github-copilot", MASK_SMALL },
	{ CONFIG(""), "Claude", MASK_LARGE },
	{ CONFIG("/Code/User"), "globalStorage", MASK_LARGE },
	{ CONFIG("/Cursor/User"), "globalStorage", MASK_LARGE },
	{ CONFIG("/Windsurf/User"), "globalStorage", MASK_LARGE },
	{ ".vscode-server/data/User", NULL, "globalStorage", MASK_LARGE },
	{ CONFIG("/crush"), "crush.json", MASK_IF_SECRET },
	{ CONFIG("/opencode"), "opencode.json*", MASK_IF_SECRET },
	{ CONFIG("/cursor"), "auth.json", MASK_SMALL },
	{ CONFIG("/goose"), "secrets.yaml", MASK_SMALL },
	{ CONFIG("/io.datasette.llm"), "keys.json", MASK_SMALL },
	{ DATA("/amp"), "secrets.json accounts*", MASK_SMALL },
	{ DATA("/amazon-q"), "data.sqlite3*", MASK_SMALL },
	{ DATA("/crush"), "crush.json", MASK_SMALL },
	{ DATA("/kilo"), "auth.json", MASK_SMALL },
	{ DATA("/kiro-cli"), "data.sqlite3*", MASK_SMALL },
	{ DATA("/opencode"), "auth.json mcp-auth.json", MASK_SMALL },
	{ CACHE("/huggingface"), "token stored_tokens", MASK_SMALL },
	{ ".huggingface", "HF_HOME", "token stored_tokens", MASK_SMALL },
	{ ".claude", "CLAUDE_CONFIG_DIR", ".credentials.json .claude.json* history.jsonl", MASK_SMALL },
	{ ".claude", "CLAUDE_CONFIG_DIR", "backups", MASK_LARGE },
	{ ".claude", "CLAUDE_CONFIG_DIR", "settings.json settings.local.json", MASK_IF_SECRET },
	{ ".codex", "CODEX_HOME", "auth.json .credentials.json history.jsonl", MASK_SMALL },
	{ ".codex", "CODEX_HOME", "shell_snapshots", MASK_LARGE },
	{ ".codex", "CODEX_HOME", "config.toml", MASK_IF_SECRET },
	{ ".aider", NULL, "oauth-keys.env", MASK_SMALL },
	{ ".augment", NULL, "session.json", MASK_SMALL },
	{ ".codeium/windsurf", NULL, "mcp_config.json", MASK_IF_SECRET },
	{ ".copilot", "COPILOT_HOME", "config.json mcp-config.json mcp-oauth-config", MASK_SMALL },
	{ ".cline/data", "CLINE_DATA_DIR", "secrets.json", MASK_SMALL },
	{ ".cline/data/settings", "CLINE_DATA_DIR/settings", "providers.json", MASK_SMALL },
	{ ".continue", NULL, ".env", MASK_SMALL },
	{ ".continue", NULL, "config.json config.yaml", MASK_IF_SECRET },
	{ ".cursor", NULL, "auth.json", MASK_SMALL },
	{ ".cursor", NULL, "mcp.json", MASK_IF_SECRET },
	{ ".factory", NULL, "auth.*", MASK_SMALL },
	{ ".grok", "GROK_HOME", "auth.json", MASK_SMALL },
	{ ".hermes", NULL, "auth.json .env", MASK_SMALL },
	{ ".kimi-code", "KIMI_CODE_HOME", "credentials", MASK_SMALL },
	{ ".openclaw", NULL, "credentials openclaw.json* .env", MASK_SMALL },
	{ ".openhands", NULL, "settings.json", MASK_SMALL },
	{ ".pi/agent", "PI_CODING_AGENT_DIR", "auth.json", MASK_SMALL },
	{ ".vibe", NULL, ".env", MASK_SMALL },
	{ ".gemini", "GEMINI_CLI_HOME/.gemini",
	  "oauth_creds.json gemini-credentials.json mcp-oauth-tokens* a2a-oauth-tokens* .env",
	  MASK_SMALL },
	{ ".gemini", "GEMINI_CLI_HOME/.gemini", "settings.json", MASK_IF_SECRET },
	{ ".gemini/antigravity-cli", NULL, "antigravity-oauth-token", MASK_SMALL },
	{ ".ollama", NULL, "id_ed25519", MASK_SMALL },
	{ ".qwen", NULL, "oauth_creds.json settings.json .env", MASK_SMALL },

	/* Browsers and mail. A snap or a flatpak keeps a home of its own. */
	{ "", NULL, ".mozilla .librewolf .zen .thunderbird snap .snap", MASK_LARGE },
	{ CONFIG(""), "mozilla google-chrome* chromium BraveSoftware microsoft-edge* vivaldi* "
		      "opera librewolf zen", MASK_LARGE },
	{ ".var", NULL, "app", MASK_LARGE },
#ifdef __APPLE__
	{ "Library", NULL, "Keychains Cookies", MASK_LARGE },
	{ "Library/Preferences", NULL, ".wrangler pnpm", MASK_SMALL },
	{ "Library/Application Support", NULL, "com.vercel.cli dart doctl fastly ngrok",
	  MASK_SMALL },
#endif

	/* Histories, and sbx's own state. */
	{ "", NULL, ".history .bash_history .zsh_history .zhistory .sh_history .ash_history "
		    ".python_history .node_repl_history .psql_history .mysql_history "
		    ".sqlite_history .irb_history .rediscli_history .lesshst .viminfo "
		    ".histfile",
	  MASK_SMALL },
	{ DATA(""), "atuin", MASK_SMALL },
	{ DATA("/fish"), "fish_history", MASK_SMALL },
	{ ".local/state", "XDG_STATE_HOME", "sbx", MASK_LARGE },
	{ 0 },
};

const char *const masking_variables[] = {
	"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE",
	"AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR", "GNUPGHOME",
	"GOOGLE_APPLICATION_CREDENTIALS", "HF_TOKEN_PATH", "HISTFILE", "KUBECONFIG", "NETRC",
	"NPM_CONFIG_GLOBALCONFIG", "NPM_CONFIG_USERCONFIG", "OCI_CLI_CONFIG_FILE",
	"PASSWORD_STORE_DIR", "PGPASSFILE", "RCLONE_CONFIG", "REGISTRY_AUTH_FILE", "SBX_TOKEN_FILE",
	"SOPS_AGE_KEY_FILE", "TF_CLI_CONFIG_FILE", "UV_CREDENTIALS_DIR", "XAUTHORITY", NULL,
};

/* A way through boot/ or init.d/ tells Maven and Gradle from a project that has such a file. */
const char *const installation_settings[] = {
	"etc/npmrc", "etc/gemrc", "pip.conf", ".condarc", "condarc", "condarc.d", ".mambarc",
	"conda-meta/state", "etc/conda/activate.d/env_vars.sh", "boot/../conf/settings.xml",
	"boot/../conf/settings-security.xml", "init.d/../gradle.properties", NULL,
};

const struct manager_secret manager_secrets[] = {
	{ ".asdf", "ASDF_DATA_DIR", "installs/*/*/" },
	{ ".asdf", "ASDF_DATA_DIR", "installs/nodejs/*/.npm/" },
	{ ".local/share/fnm", "FNM_DIR", "node-versions/*/installation/" },
	{ ".local/share/mise", "MISE_DATA_DIR", "installs/*/*/" },
	{ ".local/share/mise", "MISE_DATA_DIR", "installs/gradle/*/gradle-*/" },
	{ ".local/share/mise", "MISE_DATA_DIR", "installs/maven/*/apache-maven-*/" },
	{ ".local/share/uv/python", "UV_PYTHON_INSTALL_DIR", "*/" },
	{ ".nodenv", "NODENV_ROOT", "vars" },
	{ ".nodenv", "NODENV_ROOT", "versions/*/" },
	{ ".nvm", "NVM_DIR", "v[0-9]*/" },
	{ ".nvm", "NVM_DIR", "versions/*/*/" },
	{ ".pyenv", "PYENV_ROOT", "vars" },
	{ ".pyenv", "PYENV_ROOT", "versions/*/" },
	{ ".rbenv", "RBENV_ROOT", "vars" },
	{ ".rbenv", "RBENV_ROOT", "versions/*/" },
	{ ".sdkman", "SDKMAN_DIR", "candidates/*/*/" },
	{ ".volta", "VOLTA_HOME", "hooks.json" },
	{ ".volta", "VOLTA_HOME", "tools/image/node/*/" },
	{ 0 },
};
/* clang-format on */
