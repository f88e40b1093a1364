/* Making and checking ids. */
#include "launcher/state/ids.h"

#include <string.h>

#include "common/name.h"
#include "common/platform.h"
#include "common/text.h"

#define JOB_PREFIX "job-"

enum {
	MIN_SHORT_ID = 4,
	UUID_BYTES = 16,
	UUID_TEXT_SIZE = 36,
};

int sandbox_token_new(char token[static SANDBOX_TOKEN_SIZE + 1], struct sbx_error *err)
{
	/* Without the letters that pass for digits. */
	static const char digits[] = "0123456789abcdefghjkmnpqrstvwxyz";

	int r = random_bytes(token, SANDBOX_TOKEN_SIZE);
	if (r < 0)
		return error_errno(err, r, "cannot get random bytes for an id");
	for (size_t i = 0; i < SANDBOX_TOKEN_SIZE; i++)
		token[i] = digits[(unsigned char)token[i] % (sizeof(digits) - 1)];
	token[SANDBOX_TOKEN_SIZE] = '\0';
	return 0;
}

bool sandbox_id_is_valid(const char *id)
{
	const char *separator = strchr(id, '_');

	return separator && plugin_name_is_valid(id, (size_t)(separator - id)) &&
	       name_is_valid(separator + 1);
}

bool sandbox_id_has_plugin(const char *id, const char *plugin)
{
	const char *rest = plugin ? text_after(id, plugin) : "_";

	return rest && rest[0] == '_';
}

bool sandbox_id_has_prefix(const char *id, const char *ref)
{
	const char *separator = strchr(id, '_');

	/* Anything shorter is too easily a path, a checkpoint or a name that is gone. */
	return text_after(id, ref) ||
	       (separator && strlen(ref) >= MIN_SHORT_ID && text_after(separator + 1, ref));
}

int job_id_new(char **ret, struct sbx_error *err)
{
	_cleanup_buffer_ struct buffer id = { 0 };
	uint8_t uuid[UUID_BYTES];

	int r = random_bytes(uuid, sizeof(uuid));
	if (r < 0)
		return error_errno(err, r, "cannot get random bytes for an id");
	uuid[6] = (uuid[6] & 0x0f) | 0x40; /* version 4 */
	uuid[8] = (uuid[8] & 0x3f) | 0x80; /* the variant of RFC 9562 */

	buffer_append_string(&id, JOB_PREFIX);
	for (size_t i = 0; i < sizeof(uuid); i++)
		buffer_printf(&id, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x",
			      uuid[i]);
	if (id.failed)
		return error_oom(err);
	*ret = buffer_take(&id);
	return 0;
}

bool job_id_is_valid(const char *id)
{
	const char *uuid = text_after(id, JOB_PREFIX);

	return uuid && strlen(uuid) == UUID_TEXT_SIZE &&
	       strspn(uuid, "0123456789abcdef-") == UUID_TEXT_SIZE;
}

uint64_t hash_bytes(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
	return hash;
}
