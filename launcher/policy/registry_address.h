/* The addresses in a package manager's settings, which may hold credentials. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/strv.h"

/*
 * Appends @word to @out, without the user, the password, the query and a token in the path of a URL
 * in it. Something may come before the scheme, as in "sparse+https://".
 */
int address_strip(const char *word, struct buffer *out);

/*
 * The same for a @word that is meant to be an address: it may lack its scheme, and a ${VARIABLE}
 * before its path is expanded. Adds its HOST:PORT to @hosts, if it is reached by HTTP.
 */
int address_follow(const char *word, struct buffer *out, struct strv *hosts, struct sbx_error *err);
