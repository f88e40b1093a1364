/* Writing a Java key store, since Java cannot take its authorities as PEM. */
#include <arpa/inet.h>
#include <openssl/pem.h>

#include "launcher/helpers/proxy/authority.h"
#include "launcher/plan/provider/trust.h"

/* Java's JKS format: this, a count, the entries, and a SHA-1 of a password, a phrase and those. */
#define JKS_START "\xfe\xed\xfe\xed\0\0\0\2"
#define JKS_DIGEST_START "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

enum {
	JKS_COUNT_AT = sizeof(JKS_START) - 1,
	JKS_ENTRIES_AT = JKS_COUNT_AT + 4,
	JKS_TRUSTED_CERTIFICATE = 2,
};

DEFINE_CLEANUP(BIO *, BIO_free)

static void append_number(struct buffer *out, uint64_t number, size_t size)
{
	while (size-- > 0)
		buffer_append(out, &(uint8_t){ (uint8_t)(number >> (8 * size)) }, 1);
}

/* Appends an entry for each certificate of @pem, and counts it. */
static void append_java_entries(struct buffer *out, const struct buffer *pem, uint32_t *count)
{
	_cleanup_(BIO_freep) BIO *input = BIO_new_mem_buf(pem->data, (int)pem->size);
	unsigned char *data;
	long size;

	out->failed |= !input;
	while (input &&
	       PEM_bytes_read_bio(&data, &size, NULL, PEM_STRING_X509, input, NULL, NULL)) {
		append_number(out, JKS_TRUSTED_CERTIFICATE, 4);
		append_number(out, strlen("sbx-00000000"), 2);
		buffer_printf(out, "sbx-%08x", (*count)++);
		append_number(out, 0, 8); /* when it was added */
		append_number(out, strlen("X.509"), 2);
		buffer_append_string(out, "X.509");
		append_number(out, (uint64_t)size, 4);
		buffer_append(out, data, (size_t)size);
		OPENSSL_free(data);
	}
}

void java_store_make(const char *extra, struct buffer *out)
{
	_cleanup_buffer_ struct buffer system = { 0 }, entries = { 0 }, pem = { 0 },
				       digested = { 0 };
	uint8_t digest[SHA_DIGEST_LENGTH] = { 0 };
	uint32_t count = 0;

	buffer_append_string(&pem, extra);
	append_system_java_store(&system);
	/* Its entries stay, since some may have been added to it alone. */
	if (system.size >= JKS_ENTRIES_AT + SHA_DIGEST_LENGTH &&
	    memcmp(system.data, JKS_START, JKS_COUNT_AT) == 0) {
		memcpy(&count, system.data + JKS_COUNT_AT, sizeof(count));
		count = ntohl(count);
		buffer_append(&entries, system.data + JKS_ENTRIES_AT,
			      system.size - JKS_ENTRIES_AT - SHA_DIGEST_LENGTH);
	} else {
		append_system_authorities(&pem);
	}
	append_java_entries(&entries, &pem, &count);
	buffer_append(out, JKS_START, JKS_COUNT_AT);
	append_number(out, count, 4);
	buffer_append(out, entries.data, entries.size);

	buffer_append(&digested, JKS_DIGEST_START, sizeof(JKS_DIGEST_START) - 1);
	buffer_append(&digested, out->data, out->size);
	out->failed |= system.failed || pem.failed || entries.failed || digested.failed ||
		       !SHA1((unsigned char *)digested.data, digested.size, digest);
	buffer_append(out, digest, sizeof(digest));
}
