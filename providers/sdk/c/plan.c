// Works out what the schemas imply about a change, as the host does for a type with no plan.
#include <string.h>

#include "internal.h"

static bool covers(const char *above, const char *place) {
    size_t length = strlen(above);
    return strncmp(above, place, length) == 0 && (place[length] == '/' || place[length] == '\0');
}

bool sinter_known(const sinter_call *call, const char *place) {
    const char *unknown;
    for (unsigned i = 0; (unknown = sinter_unquote(sinter_item(call->unknown, i))); i++) {
        if (covers(unknown, place) || covers(place, unknown)) return false;
    }
    return true;
}

static const char *or_null(const char *json) { return json ? json : "null"; }

bool sinter_changes(const sinter_call *call, const char *place) {
    if (!sinter_known(call, place)) return true;
    const char *schema = call->schema;
    for (const char *rest = place; *rest;) schema = sinter_part(schema, sinter_step(&rest));
    const char *old = or_null(sinter_at(call->old_properties, place));
    const char *new = or_null(sinter_at(call->properties, place));
    return strcmp(sinter_canonical(old, schema), sinter_canonical(new, schema)) != 0;
}

char *sinter_append(const char *json, const char *part) {
    int open = (int)strlen(json) - 1;
    return sinter_format("%.*s%s%s%s", open, json, open > 1 ? "," : "", part, json + open);
}

static const char *add_forcing(const char *places, const sinter_call *call, const char *schema, const char *place) {
    if (sinter_marked(schema, "x-replace")) {
        return sinter_changes(call, place) ? sinter_append(places, sinter_quote(place)) : places;
    }
    const char *fields = sinter_field(schema, "properties"), *key;
    for (unsigned i = 0; (key = sinter_key(fields, i)); i++) {
        places = add_forcing(places, call, sinter_field(fields, key), sinter_below(place, key));
    }
    return places;
}

const char *sinter_forcing(const sinter_call *call) { return add_forcing("[]", call, call->schema, ""); }

const char *sinter_foresee(const char *schema, const char *known, const char **unknown) {
    const char *fields = sinter_field(schema, "properties"), *attributes = "{}", *key;
    *unknown = fields && known ? "[]" : "[\"\"]";
    for (unsigned i = 0; known && (key = sinter_key(fields, i)); i++) {
        const char *value = sinter_field(known, key);
        if (!value) *unknown = sinter_append(*unknown, sinter_quote(sinter_below("", key)));
        attributes = sinter_append(attributes, sinter_format("%s:%s", sinter_quote(key), or_null(value)));
    }
    return attributes;
}
