/* Chained hash tables, and the hash functions for their keys. */
#include "fs/layer/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	FIRST_BUCKET_COUNT = 16,
};

/* The finalizer of SplitMix64. */
uint64_t hash_number(uint64_t number)
{
	number = (number ^ (number >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	number = (number ^ (number >> 27)) * UINT64_C(0x94d049bb133111eb);
	return number ^ (number >> 31);
}

void prefix_hash_extend(struct prefix_hash *hash, const void *data, size_t size)
{
	for (uint64_t word; size - hash->done >= sizeof(word); hash->done += sizeof(word)) {
		memcpy(&word, (const char *)data + hash->done, sizeof(word));
		/* Only the second multiplication waits for the word before. */
		word *= UINT64_C(0xbf58476d1ce4e5b9);
		word = hash->state ^ word ^ (word >> 29);
		hash->state = (word << 31 | word >> 33) * UINT64_C(0x94d049bb133111eb);
	}
}

uint64_t prefix_hash_finish(struct prefix_hash hash, const void *data, size_t size)
{
	uint64_t rest = 0;

	prefix_hash_extend(&hash, data, size);
	/* One whole word, even if it overlaps the last, is far quicker than a few bytes. */
	if (size >= sizeof(rest))
		memcpy(&rest, (const char *)data + size - sizeof(rest), sizeof(rest));
	else
		for (size_t i = 0; i < size; i++)
			rest = rest << 8 | ((const unsigned char *)data)[i];
	return hash_number(hash_number(hash.state ^ rest) + size);
}

uint64_t hash_seeded(uint64_t seed, const void *data, size_t size)
{
	return prefix_hash_finish((struct prefix_hash){ hash_number(seed), 0 }, data, size);
}

static struct table_link **bucket_of(const struct hash_table *table, uint64_t hash)
{
	return &table->buckets[hash & (table->bucket_count - 1)];
}

static void insert(struct hash_table *table, struct table_link *link)
{
	struct table_link **bucket = bucket_of(table, link->hash);

	link->next = *bucket;
	*bucket = link;
}

static void grow(struct hash_table *table)
{
	struct hash_table old = *table;
	size_t count = old.bucket_count ? old.bucket_count * 2 : FIRST_BUCKET_COUNT;

	struct table_link **buckets = calloc(count, sizeof(struct table_link *));
	if (!buckets)
		return;

	table->buckets = buckets;
	table->bucket_count = count;
	TABLE_FOREACH(struct table_link, link, &old)
		insert(table, link);
	free(old.buckets);
}

int table_add(struct hash_table *table, struct table_link *link, uint64_t hash)
{
	if (table->count >= table->bucket_count)
		grow(table);
	if (!table->buckets)
		return -ENOMEM;

	link->hash = hash;
	insert(table, link);
	table->count++;
	return 0;
}

void table_remove(struct hash_table *table, struct table_link *link)
{
	struct table_link **at = bucket_of(table, link->hash);

	while (*at != link)
		at = &(*at)->next;
	*at = link->next;
	table->count--;
}

void table_clear(struct hash_table *table)
{
	free(table->buckets);
	*table = (struct hash_table){ 0 };
}

void *table_find(const struct hash_table *table, uint64_t hash, const void *after)
{
	if (!table->buckets)
		return NULL;

	struct table_link *link =
		after ? ((const struct table_link *)after)->next : *bucket_of(table, hash);
	while (link && link->hash != hash)
		link = link->next;
	return link;
}

void *table_next(const struct hash_table *table, const void *after)
{
	const struct table_link *link = after;

	if (link && link->next)
		return link->next;
	for (size_t i = link ? (link->hash & (table->bucket_count - 1)) + 1 : 0;
	     i < table->bucket_count; i++)
		if (table->buckets[i])
			return table->buckets[i];
	return NULL;
}
