/* Finding placeholders in a request's fields, as they are or in a Basic login's base64. */
#include "launcher/helpers/proxy/swap.h"

#include <openssl/evp.h>
#include <strings.h>

#include "common/http_syntax.h"
#include "common/text.h"

#define BASIC "Basic "

static bool is_for(const struct proxy_host_secret *item, const struct endpoint *host)
{
	return item->secret.host.port == host->port && streq(item->secret.host.host, host->host);
}

bool host_has_secret(const struct host_secrets *secrets, const struct endpoint *host)
{
	for (size_t i = 0; i < secrets->count; i++)
		if (is_for(&secrets->items[i], host))
			return true;
	return false;
}

bool host_secrets_differ(const struct host_secrets *a, const struct host_secrets *b,
			 const struct endpoint *host)
{
	for (size_t i = 0; i < a->count; i++)
		for (size_t k = 0; k < b->count; k++)
			if (is_for(&a->items[i], host) &&
			    streq(a->items[i].placeholder, b->items[k].placeholder) &&
			    !streq(a->items[i].value, b->items[k].value))
				return true;
	return false;
}

/* Appends @text with its placeholders swapped. False if it has none for @host. */
static bool swap_text(const struct host_secrets *secrets, const struct endpoint *host,
		      const char *text, struct buffer *out)
{
	bool swapped = false;

	for (const char *at = text; (at = strstr(at, SECRET_PLACEHOLDER)); at++)
		for (size_t i = 0; i < secrets->count; i++) {
			const struct proxy_host_secret *item = &secrets->items[i];
			size_t size = strlen(item->placeholder);

			/* In constant time, since other users may share the loopback. */
			if (!is_for(item, host) || strnlen(at, size) < size ||
			    CRYPTO_memcmp(at, item->placeholder, size) != 0)
				continue;
			buffer_printf(out, "%.*s%s", (int)(at - text), text, item->value);
			text = at + size;
			swapped = true;
			break;
		}
	buffer_append_string(out, text);
	return swapped;
}

/* The same for the credentials of a Basic field, in base64. */
static bool swap_encoded(const struct host_secrets *secrets, const struct endpoint *host,
			 const char *text, struct buffer *out)
{
	_cleanup_buffer_ struct buffer swapped = { 0 };
	size_t size = strlen(text);
	_cleanup_free_ unsigned char *plain = calloc(size + 1, 1);

	out->failed |= !plain;
	if (!plain || EVP_DecodeBlock(plain, (const unsigned char *)text, (int)size) < 0 ||
	    !swap_text(secrets, host, (char *)plain, &swapped))
		return false;

	out->failed |= swapped.failed;
	if (buffer_reserve(out, (swapped.size / 3 + 1) * 4) >= 0)
		out->size +=
			(size_t)EVP_EncodeBlock((unsigned char *)out->data + out->size,
						(unsigned char *)swapped.data, (int)swapped.size);
	return true;
}

static int swap_field(struct swap *swap, const struct host_secrets *secrets,
		      const struct endpoint *host, struct http_field *field)
{
	_cleanup_buffer_ struct buffer value = { 0 };
	bool swapped = swap_text(secrets, host, field->value, &value);

	if (!swapped && text_after_any_case(field->value, BASIC)) {
		buffer_truncate(&value, strlen(BASIC));
		swapped = swap_encoded(secrets, host, field->value + strlen(BASIC), &value);
		if (swapped && !value.failed)
			redactor_add_secret(&swap->redactor, value.data + strlen(BASIC));
	}
	if (!swapped)
		return value.failed ? -ENOMEM : 0;
	if (strv_add_owned(&swap->values, buffer_take(&value)) < 0)
		return -ENOMEM;
	field->value = swap->values.items[swap->values.count - 1];
	return 0;
}

int swap_request(struct swap *swap, const struct host_secrets *secrets, const struct url *url,
		 struct http_head *request)
{
	int r = 0;

	if (!url->tls || !host_has_secret(secrets, &url->endpoint))
		return 0;

	/* Even if this request holds none: a server may show what an earlier one sent. */
	for (size_t i = 0; i < secrets->count; i++)
		if (is_for(&secrets->items[i], &url->endpoint))
			redactor_add_secret(&swap->redactor, secrets->items[i].value);

	for (size_t i = 0; r >= 0 && i < request->field_count; i++) {
		struct http_field *field = &request->fields[i];

		/* The redactor could not see into a compressed response. */
		if (strcasecmp(field->name, "Accept-Encoding") == 0)
			field->value = "identity";
		else if (!http_field_is_set_by_proxy(field->name))
			r = swap_field(swap, secrets, &url->endpoint, field);
	}
	return swap->redactor.secrets.failed ? -ENOMEM : r;
}

void swap_clear(struct swap *swap)
{
	strv_clear(&swap->values);
	redactor_clear(&swap->redactor);
}
