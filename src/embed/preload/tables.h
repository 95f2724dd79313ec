/* The entries that each file serves. start.c has the rest. */
#ifndef PRELOAD_TABLES_H
#define PRELOAD_TABLES_H

#include "preload/entries.h"

extern entry_table collective_entries, object_entries, completion_entries;

#endif
