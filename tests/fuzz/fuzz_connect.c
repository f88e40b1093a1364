/* Connect's envelopes and bytes fields: what is accepted must come back the same. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "tools/e2b/connect.h"

static void check_envelope(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer body = { 0 };

	if (buffer_append(&body, data, size) < 0 || envelope_unwrap(&body, NULL) < 0)
		return;
	fuzz_check(body.size + ENVELOPE_HEAD_BYTES == size);
	fuzz_check(memcmp(body.data, data + ENVELOPE_HEAD_BYTES, body.size) == 0);
}

static void check_output(const uint8_t *data, size_t size)
{
	_cleanup_buffer_ struct buffer event = { 0 }, decoded = { 0 };
	const char *text;

	envelope_append_output(&event, "pty", data, size);
	fuzz_check(envelope_unwrap(&event, NULL) == 0);

	_cleanup_json_ json_t *json = json_loadb(event.data, event.size, 0, NULL);
	fuzz_check(json_unpack(json, "{s:{s:{s:s}}}", "event", "data", "pty", &text) == 0);
	fuzz_check(base64_decode(text, &decoded, NULL) == 0);
	fuzz_check(decoded.size == size && (size == 0 || memcmp(decoded.data, data, size) == 0));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *text = strndup((const char *)data, size);
	_cleanup_buffer_ struct buffer decoded = { 0 };

	check_envelope(data, size);
	check_output(data, size);
	if (text && base64_decode(text, &decoded, NULL) == 0)
		fuzz_check(decoded.size == strcspn(text, "=") * 3 / 4);
	return 0;
}
