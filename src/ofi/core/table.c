#include "ofi/core/table.h"

#include "base/util.h"

#include <stdlib.h>

enum { FIRST_BITS = 6 };

static size_t index_of(const struct table *table, uint64_t key)
{
    return hash_word(0, key) >> (64 - table->bits);
}

static bool allocate(struct table *table, int bits)
{
    *table = (struct table){.buckets = calloc((size_t)1 << bits, sizeof(void *)), .bits = bits};
    return table->buckets != NULL;
}

bool table_open(struct table *table) { return allocate(table, FIRST_BITS); }

void table_close(struct table *table) { free(table->buckets); }

static void link_entry(struct table *table, struct ofi_table_entry *entry)
{
    struct ofi_table_entry **bucket = &table->buckets[index_of(table, entry->key)];
    entry->next = *bucket;
    *bucket = entry;
    table->count++;
}

static void grow(struct table *table)
{
    struct table larger;
    if (!allocate(&larger, table->bits + 2))
        return;
    for (struct ofi_table_entry *entry = table_after(table, NULL), *next; entry; entry = next) {
        next = table_after(table, entry);
        link_entry(&larger, entry);
    }
    table_close(table);
    *table = larger;
}

void table_insert(struct table *table, struct ofi_table_entry *entry, uint64_t key)
{
    if (UNLIKELY(table->count >> table->bits))
        grow(table);
    entry->key = key;
    link_entry(table, entry);
}

void table_remove(struct table *table, struct ofi_table_entry *entry)
{
    struct ofi_table_entry **place = &table->buckets[index_of(table, entry->key)];
    while (*place != entry)
        place = &(*place)->next;
    *place = entry->next;
    table->count--;
}

static struct ofi_table_entry *first_with(struct ofi_table_entry *entry, uint64_t key)
{
    while (entry && entry->key != key)
        entry = entry->next;
    return entry;
}

struct ofi_table_entry *table_find(const struct table *table, uint64_t key)
{
    return first_with(table->buckets[index_of(table, key)], key);
}

struct ofi_table_entry *table_find_next(const struct ofi_table_entry *entry)
{
    return first_with(entry->next, entry->key);
}

struct ofi_table_entry *table_after(const struct table *table, const struct ofi_table_entry *entry)
{
    if (entry && entry->next)
        return entry->next;
    size_t buckets = table->count ? (size_t)1 << table->bits : 0;
    for (size_t i = entry ? index_of(table, entry->key) + 1 : 0; i < buckets; i++)
        if (table->buckets[i])
            return table->buckets[i];
    return NULL;
}
