/*
 * The certificate authorities that the caller's variables and settings name. A file that the
 * sandbox does not see anyway is never mounted: it may hold a private key too. Its certificates are
 * copied instead.
 */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/plan/provider/authority_settings.h"
#include "launcher/plan/provider/network.h"
#include "launcher/plan/provider/trust.h"

#define COPIES "/run/sbx/certificates"
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/= \t\r\n"

enum {
	LARGEST_BUNDLE = 4 << 20,
	/* A directory is copied up to this size, since the command's root holds it in memory. */
	LARGEST_DIRECTORY = 8 << 20,
};

enum variable_kind {
	COMMON_FILE, /* all that a program trusts; some programs look nowhere else */
	RARE_FILE,   /* the same, but without it the program follows a common one */
	EXTRA_FILE,  /* what a program trusts beside its own list */
	DIRECTORY,
	DIRECTORY_LIST, /* with colons between them */
};

static const struct {
	const char *name;
	enum variable_kind kind;
} variables[] = {
	{ "SSL_CERT_FILE", COMMON_FILE },
	{ "SSL_CERT_DIR", DIRECTORY_LIST },
	{ "AWS_CA_BUNDLE", COMMON_FILE },
	{ "BUNDLE_SSL_CA_CERT", RARE_FILE },
	{ "CARGO_HTTP_CAINFO", COMMON_FILE },
	{ "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", RARE_FILE },
	{ "CODEX_CA_CERTIFICATE", EXTRA_FILE },
	{ "COMPOSER_CAFILE", RARE_FILE },
	{ "CONDA_SSL_VERIFY", RARE_FILE },
	{ "CURL_CA_BUNDLE", COMMON_FILE },
	{ "DENO_CERT", EXTRA_FILE },
	{ "GIT_SSL_CAINFO", COMMON_FILE },
	{ "GIT_SSL_CAPATH", DIRECTORY },
	{ "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", RARE_FILE },
	{ "HEX_CACERTS_PATH", RARE_FILE },
	{ "HTTPLIB2_CA_CERTS", COMMON_FILE },
	{ "NIX_SSL_CERT_FILE", COMMON_FILE },
	{ "NODE_EXTRA_CA_CERTS", EXTRA_FILE },
	{ "NPM_CONFIG_CAFILE", RARE_FILE },
	{ "npm_config_cafile", RARE_FILE },
	{ "PERL_LWP_SSL_CA_FILE", RARE_FILE },
	{ "PIP_CERT", COMMON_FILE },
	{ "REQUESTS_CA_BUNDLE", COMMON_FILE },
	{ "YARN_HTTPS_CA_FILE_PATH", RARE_FILE },
};

/* The size of the PEM certificate that @text starts with, or 0. */
static size_t certificate_size(const char *text)
{
	static const char *const labels[] = { "CERTIFICATE-----", "TRUSTED CERTIFICATE-----",
					      "X509 CERTIFICATE-----" };

	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		const char *at = text_after(text + strlen("-----BEGIN "), labels[i]);

		if (at && (at = text_after(at + strspn(at, BASE64), "-----END ")) &&
		    (at = text_after(at, labels[i])))
			return (size_t)(at - text);
	}
	return 0;
}

/* Appends the certificates of the file @source; with @only_new, those that @out lacks. */
static void append_certificates(const char *source, bool only_new, struct buffer *out)
{
	_cleanup_buffer_ struct buffer whole = { 0 };
	_cleanup_close_ int fd = open(source, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    read_all(fd, LARGEST_BUNDLE, &whole) < 0)
		return;
	for (const char *at = whole.data; at && (at = strstr(at, "-----BEGIN ")); at++) {
		size_t size = certificate_size(at);

		if (size > 0 && !(only_new && out->data && memmem(out->data, out->size, at, size)))
			buffer_printf(out, "%.*s\n", (int)size, at);
	}
}

/* Puts the certificates of the file @source, if it has any, at @dest. Returns their size. */
static size_t copy_file(struct mount_planner *planner, const char *source, const char *dest)
{
	_cleanup_buffer_ struct buffer kept = { 0 };

	append_certificates(source, false, &kept);
	planner->mounts->failed |= kept.failed;
	if (kept.size > 0)
		mount_list_add(planner->mounts, MOUNT_TEXT, kept.data, dest);
	return kept.size;
}

/* The names stay, because OpenSSL finds a certificate by a hash in its name. */
static size_t copy_directory(struct mount_planner *planner, const char *source, const char *dest)
{
	_cleanup_strv_ struct strv names = { 0 };
	size_t total = 0;

	planner->mounts->failed |= list_names_at(AT_FDCWD, source, &names) == -ENOMEM;
	for (size_t i = 0; i < names.count && total < LARGEST_DIRECTORY; i++) {
		_cleanup_free_ char *from = path_join(source, names.items[i]);
		_cleanup_free_ char *to = path_join(dest, names.items[i]);

		planner->mounts->failed |= !from || !to;
		if (from && to)
			total += copy_file(planner, from, to);
	}
	return total;
}

/* Whether @path is one of the system's own, which everyone may read and the sandbox has already. */
static bool is_system_path(const struct mount_planner *planner, const char *path)
{
	const struct mount_entry *mount = mount_list_innermost(planner->mounts, path);
	struct stat status;

	return (path_below(path, "/etc/ssl") || path_below(path, "/etc/pki") ||
		path_below(path, "/usr") || path_below(path, "/nix/store")) &&
	       mount && mount->source && streq(mount->source, mount->dest) &&
	       stat(path, &status) == 0 && (status.st_mode & S_IROTH);
}

/* The path inside for the host's @path, or NULL. @copies lists what has been copied. */
static char *show_path(struct mount_planner *planner, const char *path, struct strv *copies)
{
	_cleanup_free_ char *source = realpath(path, NULL);
	size_t index = 0;

	if (!source || is_system_path(planner, source))
		return TAKE_PTR(source);
	while (index < copies->count && !streq(copies->items[index], source))
		index++;

	_cleanup_free_ char *dest = text_format(COPIES "/%zu/%s", index, path_basename(source));
	if (dest && index == copies->count) {
		if (copy_file(planner, source, dest) == 0 &&
		    copy_directory(planner, source, dest) == 0)
			return NULL;
		strv_add(copies, source);
	}
	planner->mounts->failed |= !dest || copies->failed;
	return TAKE_PTR(dest);
}

static void list_paths(size_t variable, const struct strv *settings, struct strv *out)
{
	const char *value = getenv(variables[variable].name);

	if (!value)
		value = strv_env_get(settings, variables[variable].name);
	if (value && variables[variable].kind == DIRECTORY_LIST)
		strv_split(out, value, ':');
	else if (value)
		strv_add(out, value);
}

void show_certificates(struct mount_planner *planner, struct strv *env)
{
	_cleanup_strv_ struct strv copies = { 0 }, settings = { 0 };

	/* A closed sandbox connects to nothing, so its start need not pay for reading them. */
	if (policy_is_open(planner->spec->policy))
		authority_settings_read(&settings);
	planner->mounts->failed |= settings.failed;
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		_cleanup_strv_ struct strv paths = { 0 };
		_cleanup_buffer_ struct buffer inside = { 0 };

		list_paths(i, &settings, &paths);
		STRV_FOREACH(path, &paths) {
			_cleanup_free_ char *shown = show_path(planner, path, &copies);

			if (shown)
				buffer_printf(&inside, "%s%s", inside.size > 0 ? ":" : "", shown);
		}
		planner->mounts->failed |= paths.failed || inside.failed;
		if (inside.size > 0)
			strv_env_set(env, variables[i].name, inside.data);
	}
}

char *named_authorities(void)
{
	_cleanup_strv_ struct strv paths = { 0 }, files = { 0 }, settings = { 0 };
	_cleanup_buffer_ struct buffer all = { 0 };

	authority_settings_read(&settings);
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		list_paths(i, &settings, &paths);
	STRV_FOREACH(path, &paths) {
		_cleanup_free_ char *source = realpath(path, NULL);
		_cleanup_strv_ struct strv names = { 0 };

		if (!source || strv_contains(&files, source))
			continue;
		strv_add(&files, source);
		files.failed |= list_names_at(AT_FDCWD, source, &names) == -ENOMEM;
		STRV_FOREACH(name, &names)
			strv_add_owned(&files, path_join(source, name));
	}

	if (files.count > 0)
		append_system_authorities(&all);
	size_t start = all.size;
	for (size_t i = 0; i < files.count && all.size < LARGEST_DIRECTORY; i++)
		append_certificates(files.items[i], true, &all);
	if (settings.failed || paths.failed || files.failed || all.failed)
		return NULL;
	return strdup(all.data ? all.data + start : "");
}

void set_authority_variables(const char *all, const char *extra, struct strv *env)
{
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		enum variable_kind kind = variables[i].kind;

		if (kind == COMMON_FILE || kind == EXTRA_FILE ||
		    (kind == RARE_FILE && strv_env_get(env, variables[i].name)))
			strv_env_set(env, variables[i].name, kind == EXTRA_FILE ? extra : all);
	}
}
