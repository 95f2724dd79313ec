/* A hash table of entries that their owners embed. Several may have one key. */
#ifndef OFI_CORE_TABLE_H
#define OFI_CORE_TABLE_H

#include "ofi/ofi.h"

struct table {
    struct ofi_table_entry **buckets;
    size_t count;
    int bits; /* there are 2^bits buckets */
};

bool table_open(struct table *table);
void table_close(struct table *table);

/* It cannot fail: without memory to grow, the table only gets slower. */
void table_insert(struct table *table, struct ofi_table_entry *entry, uint64_t key);
void table_remove(struct table *table, struct ofi_table_entry *entry);

/* The first entry with the key, and the next with the same key; or NULL. */
struct ofi_table_entry *table_find(const struct table *table, uint64_t key);
struct ofi_table_entry *table_find_next(const struct ofi_table_entry *entry);

/* Walks all entries, from NULL to NULL. */
struct ofi_table_entry *table_after(const struct table *table, const struct ofi_table_entry *entry);

#endif
