#include "common/json.h"

#include <inttypes.h>

/* The bytes in the UTF-8 character at `text`, or 0 if it is not one. */
static int character_length(const unsigned char *text)
{
    if (text[0] < 0xc2 || text[0] > 0xf4)
        return text[0] < 0x80;
    int length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    for (int i = 1; i < length; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

static void quote(FILE *stream, const char *text)
{
    fputc('"', stream);
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        int length = character_length(at);
        if (length == 0 || *at < ' ' || *at == '"' || *at == '\\')
            fprintf(stream, *at == '"' || *at == '\\' ? "\\%c" : "\\u%04x", *at);
        else
            fwrite(at, 1, (size_t)length, stream);
        at += length ? length : 1;
    }
    fputc('"', stream);
}

static bool on_one_line(const struct json *json)
{
    return json->one_line_from && json->depth >= json->one_line_from;
}

static void begin_item(struct json *json, const char *key)
{
    if (json->has_items)
        fputs(on_one_line(json) ? ", " : ",", json->stream);
    if (json->depth && !on_one_line(json))
        fprintf(json->stream, "\n%*s", 2 * json->depth, "");
    if (key) {
        quote(json->stream, key);
        fputs(": ", json->stream);
    }
    json->has_items = true;
}

static void begin_container(struct json *json, const char *key, const char brackets[2])
{
    begin_item(json, key);
    fputc(brackets[0], json->stream);
    json->closers[json->depth++] = brackets[1];
    json->has_items = false;
}

void json_object(struct json *json, const char *key) { begin_container(json, key, "{}"); }
void json_array(struct json *json, const char *key) { begin_container(json, key, "[]"); }

void json_end(struct json *json)
{
    if (json->has_items && !on_one_line(json))
        fprintf(json->stream, "\n%*s", 2 * (json->depth - 1), "");
    fputc(json->closers[--json->depth], json->stream);
    json->has_items = true;
    if (json->depth == 0)
        fputc('\n', json->stream);
}

void json_string(struct json *json, const char *key, const char *value)
{
    begin_item(json, key);
    if (value)
        quote(json->stream, value);
    else
        fputs("null", json->stream);
}

void json_count(struct json *json, const char *key, uint64_t value)
{
    begin_item(json, key);
    fprintf(json->stream, "%" PRIu64, value);
}

void json_real(struct json *json, const char *key, double value)
{
    begin_item(json, key);
    fprintf(json->stream, "%.10g", value);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_item(json, key);
    fputs(value ? "true" : "false", json->stream);
}
