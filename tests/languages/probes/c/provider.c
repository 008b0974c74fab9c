// Shows what the SDK does with each kind of answer.
#include <stdlib.h>
#include <string.h>

#include "sdk/sinter.h"

static bool has_mode(const char *properties, const char *mode) {
    return strcmp(sinter_string(properties, "mode"), mode) == 0;
}

static sinter_answer state(const sinter_call *call, const char *result) {
    return (sinter_answer){.id = call->unique_name, .attributes = sinter_format("{\"result\": %s}", result)};
}

// Takes a list apart and puts it together again, strings included.
static const char *rebuild(const char *list) {
    const char *items = "", *item;
    for (unsigned index = 0; (item = sinter_item(list, index)); index++) {
        const char *text = sinter_unquote(item);
        items = sinter_format("%s%s%s", items, index ? "," : "", text ? sinter_quote(text) : item);
    }
    return sinter_format("[%s]", items);
}

static sinter_answer check(const sinter_call *call) {
    const char *trail = call->checkpoint ? sinter_format("%s+", call->checkpoint) : "a";
    if (strlen(trail) == 3) return state(call, sinter_quote(trail));
    return (sinter_answer){.outcome = SINTER_PENDING, .checkpoint = trail, .retry_after_ms = 1};
}

__attribute__((noinline)) static void deliberate_crash(void) {
    sinter_log(SINTER_ERROR, "out of cheese");
    abort();
}

static sinter_answer blame(const char *message) {
    return (sinter_answer){.outcome = SINTER_PERMANENT, .message = message, .property = "/value"};
}

static sinter_answer create(const sinter_call *call) {
    if (has_mode(call->properties, "steps")) return check(call);
    if (has_mode(call->properties, "lost")) {
        return call->uncertain ? state(call, "\"found again\"") : sinter_fail(SINTER_INTERRUPTED, "no answer");
    }
    if (has_mode(call->properties, "half")) {
        return (sinter_answer){.outcome = SINTER_PERMANENT, .id = call->unique_name, .message = "half made"};
    }
    if (has_mode(call->properties, "blame")) return blame("not this one");
    if (has_mode(call->properties, "crash")) {
        const char *text = sinter_string(call->properties, "value");
        sinter_log(SINTER_INFO, sinter_format("about to crash with %s", text ? text : "no text"));
        deliberate_crash();
    }
    return state(call, rebuild(sinter_field(call->properties, "value")));
}

static sinter_answer update(const sinter_call *call) {
    bool same = has_mode(call->old_properties, sinter_string(call->properties, "mode"));
    return same ? create(call) : sinter_fail(SINTER_NEEDS_REPLACEMENT, "another mode");
}

static sinter_answer destroy(const sinter_call *call) { return (sinter_answer){.outcome = SINTER_DONE}; }

static sinter_answer look(const sinter_call *call) {
    return (sinter_answer){.id = call->id, .attributes = call->attributes, .unchecked = true};
}

static sinter_answer plan(const sinter_call *call) {
    if (!sinter_known(call, "/mode") || !has_mode(call->properties, "picky")) return (sinter_answer){0};
    return blame(sinter_known(call, "/value") ? "value is known" : "value is unknown");
}

static const sinter_type probe = {
    .name = "Probe",
    .repeatable_create = true,
    .create = create,
    .update = update,
    .destroy = destroy,
    .check = check,
    .read = look,
    .plan = plan,
};

static sinter_answer greet(const sinter_call *call) {
    return (sinter_answer){.id = call->unique_name, .attributes = SINTER_JSON({"message": "Hi"})};
}

static sinter_answer upgrade(const sinter_call *call) {
    return (sinter_answer){.properties = sinter_format("{\"addressee\": %s}", sinter_field(call->properties, "name"))};
}

static const sinter_type greeting = {
    .name = "Greeting",
    .description = "A later release of the scaffold's type, in which `name` has become `addressee`.",
    .properties_schema = SINTER_JSON({"type": "object", "properties": {"addressee": {"type": "string"}}}),
    .create = greet,
    .destroy = destroy,
    .state_version = 1,
    .upgrade = upgrade,
};

const sinter_provider sinter_this_provider = {.name = "probe", .version = "0.2.0", .types = {&probe, &greeting}};
