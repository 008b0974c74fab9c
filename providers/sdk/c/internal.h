// What the SDK's own files share.
#ifndef SINTER_INTERNAL_H
#define SINTER_INTERNAL_H

#include "sinter.h"

// The name of an object's field. NULL past the last.
char *sinter_key(const char *object, unsigned index);

// Takes the first key off a place that is not "".
char *sinter_step(const char **place);

// The place of `key` within `place`.
char *sinter_below(const char *place, const char *key);

// The schema of a field or an item. NULL if there is none.
const char *sinter_part(const char *schema, const char *key);

bool sinter_marked(const char *schema, const char *keyword);

// One spelling for all values that mean the same.
char *sinter_canonical(const char *json, const char *schema);

// An array or an object, with one more item or field.
char *sinter_append(const char *json, const char *part);

// An array of the places whose change needs a new object, and that change or may.
const char *sinter_forcing(const sinter_call *call);

// Each attribute of the schema, with null for those that `known` lacks, and an array of their places.
const char *sinter_foresee(const char *schema, const char *known, const char **unknown);

#endif
