/* The checksum at the end of git's own files. */
#include <openssl/evp.h>

#include "fs/git/internal.h"

int digest_compute(const void *data, size_t size, unsigned char *ret, size_t digest_size)
{
	const EVP_MD *hash =
		digest_size == (size_t)EVP_MD_get_size(EVP_sha1()) ? EVP_sha1() : EVP_sha256();

	return EVP_Digest(data, size, ret, NULL, hash, NULL) ? 0 : -EIO;
}
