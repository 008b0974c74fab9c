// Write sinter providers in C: define `sinter_this_provider`, and a few functions for each type.
//
// Each call runs in a new instance, so nothing in memory outlives it and nothing needs to be freed.
// All text is UTF-8. A place within a value is named by a JSON Pointer, such as "/users/0".
#ifndef SINTER_H
#define SINTER_H

#include <stdbool.h>
#include <stdint.h>

// JSON written in place, as a string.
#define SINTER_JSON(...) #__VA_ARGS__

// What it takes to bring an object to its properties.
typedef enum {
    SINTER_AS_IMPLIED, // What the schemas imply.
    SINTER_KEEP,
    SINTER_CREATE,
    SINTER_UPDATE,
    SINTER_REPLACE_CREATE_FIRST,
    SINTER_REPLACE_DELETE_FIRST,
} sinter_change;

// What a call is about. A field that does not apply is NULL.
typedef struct {
    const char *stack;
    const char *resource_name;
    const char *unique_name;    // A DNS label that this object alone has, for its whole life.
    const char *config;         // JSON: the operator's settings.
    const char *verb;           // "create", "update" or "delete": the operation that the call belongs to.
    const char *key;            // The same in every call of one operation, and in no other.
    bool uncertain;             // An earlier call with this key may have taken effect.
    bool abandoned;             // Nobody waits for this operation any more.
    const char *properties;     // JSON: what the operation works toward.
    const char *old_properties; // JSON: what the last operation worked toward.
    const char *id;             // Of the latest state.
    const char *attributes;     // JSON: of the latest state.
    const char *checkpoint;     // From the last pending answer.
    const char *schema;         // JSON: of the properties, in a plan.
    const char *unknown;        // JSON: the places in `properties` that are null until they are known, in a plan.
    sinter_change implied;      // What the schemas imply, in a plan.
    uint32_t from_version;      // The `state_version` of what is stored, in an upgrade.
} sinter_call;

typedef enum {
    SINTER_DONE,              // Finished. A delete gives no id, and so does a read of an object that is gone.
    SINTER_PENDING,           // Under way elsewhere: call `check` later.
    SINTER_PERMANENT,         // Trying again will not help.
    SINTER_TRANSIENT,         // Nothing changed, and the host tries again.
    SINTER_INTERRUPTED,       // It may have taken effect. The host calls again with `uncertain` set.
    SINTER_UNDECIDABLE,       // There is no way to find out whether it took effect. A person decides.
    SINTER_NEEDS_REPLACEMENT, // From an update: this change needs a new object.
} sinter_outcome;

// Give `id` whenever the object exists, whatever the outcome, so that it can always be cleaned up.
typedef struct {
    sinter_outcome outcome;
    const char *id;
    const char *attributes;  // JSON: an object. A plan may give those that it knows already.
    const char *properties;  // JSON: what a read found, or an upgrade made.
    const char *message;     // Why it failed, or a few words about what is pending.
    const char *checkpoint;  // Given to the next `check`.
    uint32_t retry_after_ms; // With 0 the host backs off by itself.
    bool unchecked;          // From a read that could compare nothing: the object is not called in sync.
    const char *property;    // The place that is at fault, or that makes a plan ask for a replacement.
    sinter_change change;    // From a plan.
} sinter_answer;

typedef sinter_answer sinter_function(const sinter_call *call);

// Every function but `create` must be safe to repeat.
typedef struct {
    const char *name;
    const char *description;
    const char *properties_schema; // JSON Schemas.
    const char *attributes_schema;
    bool repeatable_create; // `create` makes no second object when it is called again with the same key.
    sinter_function *create;
    sinter_function *update;  // Optional: without it, any change replaces the object.
    sinter_function *destroy; // An object that is already gone counts as deleted.
    sinter_function *check;   // Optional: carries on what is pending.
    sinter_function *read;    // Optional: looks `id` up, for drift detection and import.
    // Optional: may fail, or overrule the schemas. It runs while properties may be unknown, and again once all are known.
    sinter_function *plan;
    uint32_t state_version; // Raise it when what an earlier release stored needs `upgrade`.
    // Optional: answers with the new `properties`, `attributes` and `id`. What it leaves NULL stays as it is.
    sinter_function *upgrade;
} sinter_type;

typedef struct {
    const char *name;
    const char *version;
    const char *config_schema; // Optional.
    const sinter_type *types[32];
    struct {
        const char *capability; // A key of `allow` in sinter.toml.
        const char *reason;
    } needs[4];
} sinter_provider;

extern const sinter_provider sinter_this_provider;

// As `sprintf`, into new memory.
char *sinter_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The JSON of a field of an object, or of an item of an array. NULL if there is none.
char *sinter_field(const char *object, const char *name);
char *sinter_item(const char *array, unsigned index);

// The JSON at a place within a value. NULL if there is none.
char *sinter_at(const char *json, const char *place);

// In a plan: whether a place in the properties, and all within it, is known. "" is the whole.
bool sinter_known(const sinter_call *call, const char *place);

// In a plan: whether a place differs from the old properties, or may turn out to.
bool sinter_changes(const sinter_call *call, const char *place);

typedef enum { SINTER_DEBUG, SINTER_INFO, SINTER_WARN, SINTER_ERROR } sinter_level;

// Writes to the host's log, or in a unit test to stderr.
void sinter_log(sinter_level level, const char *message);

// The text of a JSON string, with U+FFFD for any NUL in it. NULL if `json` is NULL or not a string.
char *sinter_unquote(const char *json);

// The JSON string for a text.
char *sinter_quote(const char *text);

// The text of a string field of an object. NULL if there is none.
static inline char *sinter_string(const char *object, const char *name) {
    return sinter_unquote(sinter_field(object, name));
}

static inline sinter_answer sinter_fail(sinter_outcome outcome, const char *message) {
    return (sinter_answer){.outcome = outcome, .message = message};
}

#endif
