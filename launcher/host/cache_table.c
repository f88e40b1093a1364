/* Data only: plan/provider/caches.c turns it into mounts. Masks hold in a cache too. */
#include "launcher/host/cache_table.h"

/* clang-format off */
#define CACHE(below, ...) ".cache/" below, .moved_by = { __VA_ARGS__ "XDG_CACHE_HOME/" below }

const struct package_cache package_caches[] = {
	{ ".cargo/registry", .moved_by = { "CARGO_HOME/registry" } },
	{ ".cargo/git", .moved_by = { "CARGO_HOME/git" } },

	{ "go/pkg/mod", .moved_by = { "GOMODCACHE", "GOPATH/pkg/mod" } },
	{ "go/pkg/sumdb", .moved_by = { "GOPATH/pkg/sumdb" } },
	{ CACHE("go-build", "GOCACHE",) },

	/* Maven would refuse what came from a mirror that only the masked settings.xml names. */
	{ ".m2/repository",
	  .setting = "MAVEN_OPTS=-Daether.enhancedLocalRepository.trackingFilename=_sbx.repositories" },
	{ ".m2/wrapper", .moved_by = { "MAVEN_USER_HOME/wrapper" } },

	{ ".gradle/caches", .moved_by = { "GRADLE_USER_HOME/caches" } },
	{ ".gradle/jdks", .moved_by = { "GRADLE_USER_HOME/jdks" } },
	{ ".gradle/wrapper", .moved_by = { "GRADLE_USER_HOME/wrapper" } },

	{ ".npm/_cacache", .moved_by = { "npm_config_cache/_cacache", "NPM_CONFIG_CACHE/_cacache" } },
	{ ".npm/_npx", .moved_by = { "npm_config_cache/_npx", "NPM_CONFIG_CACHE/_npx" } },
	{ CACHE("node/corepack", "COREPACK_HOME",) },

	/* Left to choose, pnpm takes no store that it cannot hard-link into the project. */
	{ ".local/share/pnpm/store",
	  .moved_by = { "pnpm_config_store_dir", "npm_config_store_dir", "PNPM_HOME/store",
			"XDG_DATA_HOME/pnpm/store" },
	  .path_variable = "pnpm_config_store_dir" },
	{ CACHE("pnpm",) },

	{ CACHE("yarn", "YARN_CACHE_FOLDER",) },
	{ ".yarn/berry", .moved_by = { "YARN_GLOBAL_FOLDER", "XDG_DATA_HOME/yarn/berry" } },

	{ CACHE("pip", "PIP_CACHE_DIR",) },
	/* uv would try hard links into the project first, and warn. */
	{ CACHE("uv", "UV_CACHE_DIR",), .setting = "UV_LINK_MODE=copy" },

	{ ".ccache", .moved_by = { "CCACHE_DIR" } },
	{ CACHE("ccache", "CCACHE_DIR",) },
	{ 0 },
};
/* clang-format on */
