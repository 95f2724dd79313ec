/* Writing JSON. A value's `key` is NULL at the top and inside an array. */
#ifndef COMMON_JSON_H
#define COMMON_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { JSON_DEEPEST = 128 };

/* Start it as {.stream = stream}. */
struct json {
    FILE *stream;
    int one_line_from; /* if not 0, the depth from which a container takes a single line */
    int depth;
    bool has_items;
    char closers[JSON_DEEPEST];
};

void json_object(struct json *json, const char *key);
void json_array(struct json *json, const char *key);
void json_end(struct json *json);

/* A NULL string is null. */
void json_string(struct json *json, const char *key, const char *value);
void json_count(struct json *json, const char *key, uint64_t value);
void json_real(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);

#endif
