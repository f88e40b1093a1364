/* The gateway's network: a new namespace at the far end of a veth pair. */
#pragma once

#include <stdint.h>

#include "common/error.h"

/*
 * Moves the caller from the sandbox's network namespace into a new one, to which the sandbox routes
 * the GATEWAY_BLOCK_SIZE addresses from *@ret_block on. All of them are local there.
 */
int veth_enter_new_network(uint32_t *ret_block, struct sbx_error *err);
