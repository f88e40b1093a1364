/* Hash tables whose items carry their own links, so that an item costs no allocation. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The first member of an item. */
struct table_link {
	struct table_link *next;
	uint64_t hash;
};

/* Starts zeroed. It does not own its items. */
struct hash_table {
	struct table_link **buckets;
	size_t bucket_count;
	size_t count;
};

uint64_t hash_number(uint64_t number);
uint64_t hash_seeded(uint64_t seed, const void *data, size_t size);

/* hash_seeded() with a seed of 0, for data that grows at its end. Starts zeroed. */
struct prefix_hash {
	uint64_t state;
	size_t done;
};

/* Both take all the data, and read only what prefix_hash_extend() has not. */
void prefix_hash_extend(struct prefix_hash *hash, const void *data, size_t size);
uint64_t prefix_hash_finish(struct prefix_hash hash, const void *data, size_t size);

/* Only the first item can fail (-ENOMEM). A table that cannot grow later just gets slower. */
int table_add(struct hash_table *table, struct table_link *link, uint64_t hash);
void table_remove(struct hash_table *table, struct table_link *link);
void table_clear(struct hash_table *table);

/* The items with @hash: the first if @after is NULL, else the next. NULL at the end. */
void *table_find(const struct hash_table *table, uint64_t hash, const void *after);
/* The same for all items. Nothing may be added meanwhile. */
void *table_next(const struct hash_table *table, const void *after);

/* The body may remove and free @item, but no other. */
#define TABLE_FOREACH(type, item, table)                                                           \
	for (__typeof__(type) *(item) = table_next(table, NULL), *item##_next;                     \
	     (item) && (item##_next = table_next(table, item), 1); (item) = item##_next)
