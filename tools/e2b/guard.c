/* Who may make a request: the server's token, a sandbox's token, or a URL signed with that. */
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "common/clock.h"
#include "common/text.h"
#include "common/units.h"
#include "tools/e2b/call.h"

/* What E2B calls the account that a request gets when it names none. */
#define DEFAULT_USER "user"
#define SIGNATURE_PREFIX "v1_"

static bool is_secret(const char *secret, const char *given)
{
	return given && secret_matches(secret, strlen(secret), given, strlen(given));
}

static int check_api_key(const struct e2b_call *call, struct sbx_error *err)
{
	const struct buffer *token = &call->e2b->access->token;

	if (token->size == 0 || is_secret(token->data, http_header(call->request, "X-API-Key")))
		return 0;
	return error_set(err, -NOT_AUTHENTICATED,
			 "the API key is missing or wrong; set E2B_API_KEY to the content of the "
			 "server's --token-file");
}

static int open_sandbox(struct e2b_call *call, struct sbx_error *err)
{
	int r = sandbox_open_exactly(call->e2b->service->sbx, call->id, &call->sandbox, err);
	if (r >= 0)
		r = record_load(call->sandbox, &call->record, err);
	if (r >= 0 && expiry_has_passed(call->e2b, call->id, &call->record))
		return error_set(err, -ENOENT, "sandbox %s has reached its timeout", call->id);
	return r;
}

/* A signature is a hash of what the URL asks for, and of the token. */
static bool is_signed_with(const struct e2b_call *call, const char *token)
{
	const char *expiration = field_text(call->query, "signature_expiration");
	const char *given = text_after(field_text(call->query, "signature"), SIGNATURE_PREFIX);
	unsigned char hash[SHA256_DIGEST_LENGTH];
	char encoded[2 * SHA256_DIGEST_LENGTH];
	_cleanup_free_ char *text =
		text_format("%s:%s:%s:%s%s%s", field_text(call->query, "path") ?: "",
			    streq(call->request->method, "GET") ? "read" : "write",
			    field_text(call->query, "username") ?: "", token, expiration ? ":" : "",
			    expiration ?: "");

	if (!text || !SHA256((unsigned char *)text, strlen(text), hash))
		return false;
	EVP_EncodeBlock((unsigned char *)encoded, hash, sizeof(hash));
	encoded[strcspn(encoded, "=")] = '\0';
	return is_secret(encoded, given);
}

/* With one address for all sandboxes, only the signature tells which one the URL is for. */
static int find_signer(struct e2b_call *call, struct sbx_error *err)
{
	const char *expiration = field_text(call->query, "signature_expiration"), *id;
	_cleanup_record_ struct record record = { 0 };
	_cleanup_json_ json_t *notes = NULL;
	uint64_t seconds;
	json_t *note;

	if (expiration && parse_count(expiration, 0, INT64_MAX, &seconds, NULL) < 0)
		return error_set(err, -EINVAL,
				 "'signature_expiration' must be a number of seconds");
	/* E2B's clients compare this message. */
	if (expiration && seconds < wall_ms() / 1000)
		return error_set(err, -NOT_AUTHENTICATED, "signature is already expired");

	int r = notes_load(call->e2b->service->sbx, RECORD_NOTE, &notes, err);
	if (r < 0)
		return r;
	json_object_foreach(notes, id, note)
		if (record_parse(note, &record) && is_signed_with(call, record.token))
			return (call->id = strdup(id)) ? 0 : error_oom(err);
	/* nginx can try the next node after a 403, but not after a 401. */
	return error_set(
		err, call->e2b->service->arguments->flags[FLAG_NODE] ? -EPERM : -NOT_AUTHENTICATED,
		"the signature is not that of any sandbox here");
}

static int check_user(const struct e2b_call *call, struct sbx_error *err)
{
	const char *basic = text_after(http_header(call->request, "Authorization") ?: "", "Basic ");
	const char *name = field_text(call->query, "username"), *own = call->e2b->user;
	_cleanup_buffer_ struct buffer login = { 0 };

	int r = basic ? base64_decode(basic, &login, err) : 0;
	if (r < 0)
		return r;
	if (login.size > 0) {
		login.data[strcspn(login.data, ":")] = '\0';
		name = name ?: login.data;
	}
	if (!name || !*name || streq(name, DEFAULT_USER) || (own && streq(name, own)))
		return 0;
	return error_set(err, -ENOTSUP,
			 "sbx cannot act as '%.64s': a sandbox has one user; leave 'user' out",
			 name);
}

static int guard_inside(struct e2b_call *call, const struct e2b_route *route, struct sbx_error *err)
{
	const char *id = http_header(call->request, "E2b-Sandbox-Id");
	bool is_signed = route->flags & ROUTE_SIGNED && field_text(call->query, "signature");
	int r;

	if (is_signed)
		r = find_signer(call, err);
	else if (!id)
		r = error_set(err, -NOT_AUTHENTICATED,
			      "name a sandbox in the header E2b-Sandbox-Id, and give its access "
			      "token in X-Access-Token");
	else
		r = (call->id = strdup(id)) ? 0 : error_oom(err);
	if (r >= 0)
		r = open_sandbox(call, err);
	if (r < 0)
		return r == -ENOENT ? (err->code = -NOT_RUNNING) : r;

	if (!is_signed &&
	    !is_secret(call->record.token, http_header(call->request, "X-Access-Token")))
		return error_set(err, -NOT_AUTHENTICATED,
				 "the access token is not that of sandbox %s; connect to get it",
				 call->id);
	if (call->record.paused && !call->record.auto_resume)
		return error_set(err, -NOT_RUNNING, "sandbox %s is paused; connect to resume it",
				 call->id);

	r = check_user(call, err);
	return r >= 0 && call->record.paused ? sandbox_wake(call, err) : r;
}

int guard_request(struct e2b_call *call, const struct e2b_route *route, struct sbx_error *err)
{
	const struct access_headers headers = {
		.host = http_header(call->request, "Host"),
		.origin = http_header(call->request, "Origin"),
	};

	int r = access_check_source(call->e2b->access, &headers, err);
	if (r >= 0 && route->flags & ROUTE_INSIDE)
		return guard_inside(call, route, err);
	if (r >= 0)
		r = check_api_key(call, err);
	return r >= 0 && route->flags & ROUTE_OPENS_SANDBOX ? open_sandbox(call, err) : r;
}

int guard_still_runs(const struct e2b_call *call, struct sbx_error *err)
{
	_cleanup_(sbx_sandbox_closep) struct sbx_sandbox *sandbox = NULL;
	_cleanup_record_ struct record record = { 0 };

	int r = sandbox_open_exactly(call->e2b->service->sbx, call->id, &sandbox, NULL);
	if (r >= 0)
		r = record_load(sandbox, &record, NULL);
	if (r == -ENOENT || record.paused)
		return error_set(err, -NOT_RUNNING, "sandbox %s was paused or killed meanwhile",
				 call->id);
	return 0;
}
