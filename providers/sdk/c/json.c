// Finds values in JSON that the host wrote, and that is therefore well formed.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

static char *allocate(size_t size) {
    char *memory = malloc(size);
    if (!memory) abort();
    return memory;
}

char *sinter_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) abort();
    va_end(arguments);
    return text;
}

static const char *skip_separators(const char *at) { return at + strspn(at, " \t\r\n,:"); }

static const char *skip_string(const char *at) {
    for (at++; *at && *at != '"'; at++) {
        if (*at == '\\' && at[1]) at++;
    }
    return *at ? at + 1 : at;
}

static const char *skip_value(const char *at) {
    if (!strchr("{[\"", *at)) return at + strcspn(at, " \t\r\n,]}");
    for (size_t depth = 0; *at;) {
        if (*at == '{' || *at == '[') depth++;
        if (*at == '}' || *at == ']') depth--;
        at = *at == '"' ? skip_string(at) : at + 1;
        if (depth == 0) break;
    }
    return at;
}

// The first key or item of an object or array that starts with `bracket`.
static const char *enter(const char *json, char bracket) {
    if (!json || *(json = skip_separators(json)) != bracket) return "";
    return skip_separators(json + 1);
}

static const char *next(const char *at) { return skip_separators(skip_value(at)); }

static char *copy_value(const char *at) { return sinter_format("%.*s", (int)(skip_value(at) - at), at); }

char *sinter_field(const char *object, const char *name) {
    for (const char *key = enter(object, '{'); *key == '"'; key = next(next(key))) {
        char *text = sinter_unquote(key);
        bool found = strcmp(text, name) == 0;
        free(text);
        if (found) return copy_value(next(key));
    }
    return NULL;
}

char *sinter_item(const char *array, unsigned index) {
    for (const char *item = enter(array, '['); *item && *item != ']'; item = next(item)) {
        if (index-- == 0) return copy_value(item);
    }
    return NULL;
}

char *sinter_key(const char *object, unsigned index) {
    for (const char *key = enter(object, '{'); *key == '"'; key = next(next(key))) {
        if (index-- == 0) return sinter_unquote(key);
    }
    return NULL;
}

char *sinter_step(const char **place) {
    char *key = allocate(strlen(*place)), *out = key;
    for (++*place; **place && **place != '/'; ++*place) {
        bool escaped = **place == '~' && (*place)[1];
        *out++ = !escaped ? **place : *++*place == '1' ? '/' : '~';
    }
    *out = '\0';
    return key;
}

char *sinter_below(const char *place, const char *key) {
    char *below = allocate(strlen(place) + 2 * strlen(key) + 2), *out = below + sprintf(below, "%s/", place);
    for (; *key; key++) {
        out += *key == '~' || *key == '/' ? sprintf(out, "~%d", *key == '/') : sprintf(out, "%c", *key);
    }
    return below;
}

char *sinter_at(const char *json, const char *place) {
    while (json && *place) {
        char *key = sinter_step(&place), *end;
        unsigned long index = strtoul(key, &end, 10);
        json = *enter(json, '[') && *key && !*end ? sinter_item(json, (unsigned)index) : sinter_field(json, key);
    }
    return json ? sinter_format("%s", json) : NULL;
}

const char *sinter_part(const char *schema, const char *key) {
    const char *part = sinter_field(sinter_field(schema, "properties"), key);
    if (!part) part = sinter_field(schema, "items");
    return part ? part : sinter_field(schema, "additionalProperties");
}

bool sinter_marked(const char *schema, const char *keyword) {
    const char *mark = sinter_field(schema, keyword);
    return mark && strcmp(mark, "true") == 0;
}

static int compare(const void *one, const void *other) {
    return strcmp(*(char *const *)one, *(char *const *)other);
}

static char *canonical_scalar(const char *at) {
    char *text = copy_value(at), *end = text + strlen(text);
    if (*text != '"' && strchr(text, '.') && !strpbrk(text, "eE")) {
        while (end[-1] == '0') end--;
        end[end[-1] == '.' ? -1 : 0] = '\0';
    }
    return text;
}

char *sinter_canonical(const char *json, const char *schema) {
    if (*json != '{' && *json != '[') return canonical_scalar(json);
    bool is_object = *json == '{';
    size_t count = 0, length = sizeof "[]";
    char **parts = NULL;
    const char *of_items = is_object ? NULL : sinter_field(schema, "items");
    for (const char *at = enter(json, *json); !strchr("]}", *at); at = is_object ? next(next(at)) : next(at)) {
        char *part = is_object ? sinter_canonical(next(at), sinter_part(schema, sinter_unquote(at)))
                               : sinter_canonical(at, of_items);
        if (!(parts = realloc(parts, (count + 1) * sizeof *parts))) abort();
        parts[count] = is_object ? sinter_format("%s:%s", copy_value(at), part) : part;
        length += strlen(parts[count++]) + 1;
    }
    if (count > 1 && (is_object || sinter_marked(schema, "x-unordered"))) qsort(parts, count, sizeof *parts, compare);
    char *text = allocate(length), *out = text + sprintf(text, "%c", *json);
    for (size_t i = 0; i < count; i++) out += sprintf(out, "%s,", parts[i]);
    strcpy(out, ")");
    return text;
}

// Reads the `uXXXX` at `*at`, and leaves `*at` on its last digit.
static unsigned read_code_unit(const char **at) {
    unsigned unit = 0;
    int length = 0;
    sscanf(*at, "u%4x%n", &unit, &length);
    if (length > 0) *at += length - 1;
    return unit;
}

static char *write_utf8(char *out, unsigned point) {
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)((following ? 0xff80u >> following : 0) | point >> (6 * following));
    while (following--) *out++ = (char)(0x80 | (point >> (6 * following) & 0x3f));
    return out;
}

char *sinter_unquote(const char *json) {
    static const char escapes[] = "bfnrt", controls[] = "\b\f\n\r\t";
    if (!json || *json != '"') return NULL;
    const char *end = skip_string(json) - 1;
    char *text = allocate((size_t)(end - json) + 1), *out = text;
    for (const char *at = json + 1; at < end; at++) {
        if (*at != '\\') {
            *out++ = *at;
        } else if (*++at != 'u') {
            const char *escape = strchr(escapes, *at);
            *out++ = escape ? controls[escape - escapes] : *at;
        } else {
            unsigned point = read_code_unit(&at);
            if (point >= 0xd800 && point < 0xdc00 && strncmp(at + 1, "\\u", 2) == 0) {
                at += 2;
                point = 0x10000 + ((point & 0x3ff) << 10 | (read_code_unit(&at) & 0x3ff));
            }
            out = write_utf8(out, point ? point : 0xfffd);
        }
    }
    *out = '\0';
    return text;
}

char *sinter_quote(const char *text) {
    char *json = allocate(strlen(text) * strlen("\\u0000") + sizeof "\"\""), *out = json;
    *out++ = '"';
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\') {
            out += sprintf(out, "\\u%04x", *text);
        } else {
            *out++ = *text;
        }
    }
    strcpy(out, "\"");
    return json;
}
