/* A build tool: prints the OpenAPI file, byte for byte as the server gives it. */
#include "common/file.h"
#include "tools/serve/routes.h"

int main(void)
{
	_cleanup_json_ json_t *json = openapi_describe();
	struct reply reply = { 0 };

	int r = reply_json(&reply, json, NULL);
	if (r >= 0)
		r = write_all(STDOUT_FILENO, reply.body.data, reply.body.size);
	buffer_clear(&reply.body);
	return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
