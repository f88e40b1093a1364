/*
 * The certificate authorities that the caller's variables name. A file that the sandbox does not
 * see anyway is never mounted: it may hold a private key too. Its certificates are copied instead.
 */
#include "common/file.h"
#include "common/path.h"
#include "common/platform.h"
#include "common/text.h"
#include "launcher/plan/provider/network.h"

#define COPIES "/run/sbx/certificates"
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/= \t\r\n"

enum {
	LARGEST_BUNDLE = 4 << 20,
	/* A directory is copied up to this size, since the command's root holds it in memory. */
	LARGEST_DIRECTORY = 8 << 20,
};

/* Each names a file or a directory. */
static const struct {
	const char *name;
	bool is_list; /* of paths, with colons between them */
} variables[] = {
	{ "SSL_CERT_FILE", false },
	{ "SSL_CERT_DIR", true },
	{ "AWS_CA_BUNDLE", false },
	{ "BUNDLE_SSL_CA_CERT", false },
	{ "CARGO_HTTP_CAINFO", false },
	{ "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", false },
	{ "CODEX_CA_CERTIFICATE", false },
	{ "COMPOSER_CAFILE", false },
	{ "CONDA_SSL_VERIFY", false },
	{ "CURL_CA_BUNDLE", false },
	{ "DENO_CERT", false },
	{ "GIT_SSL_CAINFO", false },
	{ "GIT_SSL_CAPATH", false },
	{ "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", false },
	{ "HEX_CACERTS_PATH", false },
	{ "HTTPLIB2_CA_CERTS", false },
	{ "NIX_SSL_CERT_FILE", false },
	{ "NODE_EXTRA_CA_CERTS", false },
	{ "NPM_CONFIG_CAFILE", false },
	{ "npm_config_cafile", false },
	{ "PERL_LWP_SSL_CA_FILE", false },
	{ "PIP_CERT", false },
	{ "REQUESTS_CA_BUNDLE", false },
	{ "YARN_HTTPS_CA_FILE_PATH", false },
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

/* Puts the certificates of the file @source, if it has any, at @dest. Returns their size. */
static size_t copy_file(struct mount_planner *planner, const char *source, const char *dest)
{
	_cleanup_buffer_ struct buffer whole = { 0 }, kept = { 0 };
	_cleanup_close_ int fd = open(source, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    read_all(fd, LARGEST_BUNDLE, &whole) < 0)
		return 0;
	for (const char *at = whole.data; at && (at = strstr(at, "-----BEGIN ")); at++) {
		size_t size = certificate_size(at);

		if (size > 0)
			buffer_printf(&kept, "%.*s\n", (int)size, at);
	}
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

void show_certificates(struct mount_planner *planner, struct strv *env)
{
	_cleanup_strv_ struct strv copies = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *value = getenv(variables[i].name);
		_cleanup_strv_ struct strv paths = { 0 };
		_cleanup_buffer_ struct buffer inside = { 0 };

		if (value && variables[i].is_list)
			strv_split(&paths, value, ':');
		else if (value)
			strv_add(&paths, value);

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
