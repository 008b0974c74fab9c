// One type twice: planned by the host, and by the SDK.
#include <string.h>

#include "sdk/sinter.h"

static sinter_answer create(const sinter_call *call) {
    int tagged = sinter_at(call->properties, "/tags/1") ? 2 : 0;
    const char *name = sinter_field(call->properties, "name");
    const char *attributes = sinter_format("{\"name\": %s, \"serial\": \"one\", \"tagged\": %d}", name, tagged);
    return (sinter_answer){.id = call->unique_name, .attributes = attributes};
}

static sinter_answer destroy(const sinter_call *call) { return (sinter_answer){0}; }

static sinter_answer plan(const sinter_call *call) {
    const char *name = sinter_string(call->properties, "name");
    if (!name || strcmp(name, "overruled") != 0) return (sinter_answer){0};
    return (sinter_answer){.change = SINTER_REPLACE_DELETE_FIRST, .attributes = SINTER_JSON({"serial": "foreseen"})};
}

static const char properties[] = SINTER_JSON({"properties": {
    "name": {"x-replace": true},
    "tags": {"type": "array", "x-unordered": true},
    "spec": {"properties": {"zones": {"type": "array", "x-replace": true, "x-unordered": true}, "size": {}}}
}});

static const char attributes[] = SINTER_JSON({
    "properties": {"name": {"x-echo": "/name"}, "serial": {"x-stable": true}, "tagged": {}},
    "additionalProperties": false
});

#define SHAPE \
    .properties_schema = properties, .attributes_schema = attributes, .create = create, .update = create, .destroy = destroy

static const sinter_type implied = {.name = "Implied", SHAPE}, planned = {.name = "Planned", SHAPE, .plan = plan};

const sinter_provider sinter_this_provider = {.name = "specimen", .version = "0.1.0", .types = {&implied, &planned}};
