/* Making keys and certificates. See authority.h. */
#include "launcher/helpers/proxy/authority.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "common/text.h"
#include "launcher/helpers/proxy/proxy.h"

enum {
	VALID_DAYS = 365,
	SERIAL_BITS = 127,
};

DEFINE_CLEANUP(BIGNUM *, BN_free)
DEFINE_CLEANUP(BIO *, BIO_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(X509_EXTENSION *, X509_EXTENSION_free)

struct extension {
	int id;
	const char *value; /* as OpenSSL's configuration has it */
};

struct certificate_request {
	EVP_PKEY *key;
	const char *unit;		    /* in its name */
	const struct extension *extensions; /* up to one with an id of 0 */
};

static bool add_name(X509 *certificate, const char *field, const char *text)
{
	return X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), field, MBSTRING_UTF8,
					  (const unsigned char *)text, -1, -1, 0);
}

/* While @authority has no certificate, the new one signs itself. */
static X509 *issue(const struct authority *authority, const struct certificate_request *request)
{
	_cleanup_(X509_freep) X509 *made = X509_new();
	_cleanup_(BN_freep) BIGNUM *serial = BN_new();
	X509 *issuer = authority->certificate ? authority->certificate : made;
	X509V3_CTX context = { 0 };

	if (!made || !serial || !X509_set_version(made, X509_VERSION_3) ||
	    !BN_rand(serial, SERIAL_BITS, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) ||
	    !BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(made)) ||
	    !X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, NULL) ||
	    !X509_time_adj_ex(X509_getm_notAfter(made), VALID_DAYS, 0, NULL) ||
	    !add_name(made, "O", "sbx") || !add_name(made, "OU", request->unit) ||
	    !X509_set_issuer_name(made, X509_get_subject_name(issuer)) ||
	    !X509_set_pubkey(made, request->key))
		return NULL;

	X509V3_set_ctx(&context, issuer, made, NULL, NULL, 0);
	for (const struct extension *row = request->extensions; row->id; row++) {
		_cleanup_(X509_EXTENSION_freep) X509_EXTENSION *extension =
			X509V3_EXT_conf_nid(NULL, &context, row->id, row->value);

		if (!extension || !X509_add_ext(made, extension, -1))
			return NULL;
	}
	return X509_sign(made, authority->key, EVP_sha256()) ? TAKE_PTR(made) : NULL;
}

/* A kind of name that has no entry is not limited at all, so each starts with one of no use. */
static char *name_constraints(const struct host_secrets *secrets)
{
	struct buffer text = { 0 };

	buffer_append_string(&text, "permitted;DNS:invalid,permitted;IP:0.0.0.0/255.255.255.255");
	for (size_t i = 0; i < secrets->count; i++) {
		const struct endpoint *host = &secrets->items[i].secret.host;

		if (!host->is_address)
			buffer_printf(&text, ",permitted;DNS:%s", host->host);
		else
			buffer_printf(&text, ",permitted;IP:%s/%s", host->host,
				      ip_address_is_v4(&host->address)
					      ? "255.255.255.255"
					      : "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff");
	}
	return buffer_take(&text);
}

static X509 *issue_own(const struct authority *authority, const struct host_secrets *secrets)
{
	_cleanup_free_ char *constraints = name_constraints(secrets);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_name_constraints, constraints },
		{ 0 },
	};

	if (!constraints)
		return NULL;
	return issue(authority,
		     &(struct certificate_request){ authority->key, "sandbox", extensions });
}

static int choose_protocol(SSL *tls, const unsigned char **ret, unsigned char *ret_size,
			   const unsigned char *offered, unsigned size, void *unused)
{
	static const unsigned char spoken[] = "\x08http/1.1\x08http/1.0";

	(void)tls, (void)unused;
	return SSL_select_next_proto((unsigned char **)ret, ret_size, spoken, sizeof(spoken) - 1,
				     offered, size) == OPENSSL_NPN_NEGOTIATED
		       ? SSL_TLSEXT_ERR_OK
		       : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static char *to_pem(X509 *certificate)
{
	_cleanup_(BIO_freep) BIO *text = BIO_new(BIO_s_mem());
	char *data;

	if (!text || !PEM_write_bio_X509(text, certificate))
		return NULL;

	size_t size = (size_t)BIO_get_mem_data(text, &data);
	return strndup(data, size);
}

int authority_init(struct authority *out, const struct host_secrets *secrets, struct sbx_error *err)
{
	out->key = EVP_EC_gen("P-256");
	out->host_key = EVP_EC_gen("P-256");
	out->certificate = out->key ? issue_own(out, secrets) : NULL;
	out->pem = out->certificate ? to_pem(out->certificate) : NULL;
	out->context = tls_context_new(TLS_server_method());
	if (!out->pem || !out->host_key || !out->context) {
		authority_clear(out);
		return error_set(err, -EPROTO, "OpenSSL cannot make the sandbox's authority");
	}

	SSL_CTX_set_alpn_select_cb(out->context, choose_protocol, NULL);
	/* One context serves every host, so a resumed session could be another host's. */
	SSL_CTX_set_session_cache_mode(out->context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_options(out->context, SSL_OP_NO_TICKET);
	SSL_CTX_set_num_tickets(out->context, 0);
	return 0;
}

void authority_clear(struct authority *authority)
{
	EVP_PKEY_free(authority->key);
	X509_free(authority->certificate);
	SSL_CTX_free(authority->context);
	EVP_PKEY_free(authority->host_key);
	free(authority->pem);
	*authority = (struct authority){ 0 };
}

SSL *authority_answer_for(const struct authority *authority, const struct endpoint *host)
{
	_cleanup_free_ char *name =
		text_format("%s:%s", host->is_address ? "IP" : "DNS", host->host);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid" },
		{ NID_subject_alt_name, name },
		{ 0 },
	};
	const struct certificate_request request = { authority->host_key, "proxy", extensions };
	_cleanup_(X509_freep) X509 *certificate = name ? issue(authority, &request) : NULL;
	SSL *tls = certificate ? SSL_new(authority->context) : NULL;

	if (tls && SSL_use_cert_and_key(tls, certificate, authority->host_key, NULL, 1) == 1)
		return tls;
	SSL_free(tls);
	return NULL;
}
