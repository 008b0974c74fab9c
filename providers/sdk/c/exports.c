// Joins the generated bindings to `sinter_this_provider`.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiled.h"
#include "internal.h"

#define WIT(name) sinter_provider_types_##name##_t
#define LIFECYCLE(name) exports_sinter_provider_lifecycle_##name
#define VERB(name) SINTER_PROVIDER_TYPES_VERB_##name
#define CAPACITY(array) (sizeof(array) / sizeof *(array))

// Fills one of the bindings' lists of pointers, whose types differ, from a JSON array.
#define SET_PLACES(list, json)                                                     \
    for (const char *place; (place = sinter_item(json, (list).len));) {            \
        (list).ptr = realloc((list).ptr, ((list).len + 1) * sizeof *(list).ptr);   \
        (list).ptr[(list).len++] = string(sinter_unquote(place));                  \
    }

static const sinter_provider *const provider = &sinter_this_provider;

static const char *text(compiled_string_t string) {
    return sinter_format("%.*s", (int)string.len, (const char *)string.ptr);
}

// The bindings free what an export returns, so it is always a copy.
static compiled_string_t string(const char *text) {
    compiled_string_t copy;
    compiled_string_dup(&copy, text ? text : "");
    return copy;
}

static WIT(value) value(const char *json) { return (WIT(value)){.data = string(json ? json : "{}")}; }

static const char *with_keyword(const char *schema, const char *keyword) {
    const char *rest = strchr(schema, '{') + 1;
    return sinter_format("{%s%s%s", keyword, rest[strspn(rest, " \t\r\n")] == '}' ? "" : ",", rest);
}

static const char *properties_schema(const sinter_type *type) {
    const char *schema = type->properties_schema ? type->properties_schema : "{}";
    if (!type->update) schema = with_keyword(schema, "\"x-replace\":true");
    if (!type->read) schema = with_keyword(schema, "\"x-read\":false");
    return type->plan ? schema : with_keyword(schema, "\"x-plan\":false");
}

void sinter_log(sinter_level level, const char *message) {
    compiled_string_t copy = string(message);
    sinter_provider_host_log((sinter_provider_host_level_t)level, &copy);
}

void LIFECYCLE(describe)(LIFECYCLE(manifest_t) *manifest) {
    *manifest = (LIFECYCLE(manifest_t)){
        .name = string(provider->name),
        .version = string(provider->version),
        .config_schema = value(provider->config_schema).data,
        .needs.ptr = calloc(CAPACITY(provider->needs), sizeof(LIFECYCLE(need_t))),
        .resource_types.ptr = calloc(CAPACITY(provider->types), sizeof(LIFECYCLE(resource_type_t))),
    };
    for (size_t i = 0; i < CAPACITY(provider->needs) && provider->needs[i].capability; i++) {
        manifest->needs.ptr[manifest->needs.len++] =
            (LIFECYCLE(need_t)){string(provider->needs[i].capability), string(provider->needs[i].reason)};
    }
    for (size_t i = 0; i < CAPACITY(provider->types) && provider->types[i]; i++) {
        const sinter_type *type = provider->types[i];
        manifest->resource_types.ptr[manifest->resource_types.len++] = (LIFECYCLE(resource_type_t)){
            .name = string(type->name),
            .description = string(type->description),
            .properties_schema = string(properties_schema(type)),
            .attributes_schema = value(type->attributes_schema).data,
            .state_version = type->state_version,
            .repeatable_create = type->repeatable_create,
        };
    }
}

static const sinter_type *type_of(const WIT(context) *context) {
    const char *name = text(context->type_name);
    for (size_t i = 0; i < CAPACITY(provider->types) && provider->types[i]; i++) {
        if (strcmp(provider->types[i]->name, name) == 0) return provider->types[i];
    }
    abort();
}

static sinter_call begin(const WIT(context) *context, const WIT(value) *properties, const WIT(state) *state) {
    return (sinter_call){
        .stack = text(context->stack),
        .resource_name = text(context->resource_name),
        .unique_name = text(context->unique_name),
        .config = text(context->config),
        .properties = text(properties->data),
        .id = state ? text(state->id) : NULL,
        .attributes = state ? text(state->attributes.data) : NULL,
    };
}

static sinter_answer run(sinter_function *function, const sinter_call *call) {
    if (!function) return sinter_fail(SINTER_PERMANENT, "the type lacks the function for this call");
    sinter_answer answer = function(call);
    fflush(stdout);
    return answer;
}

static WIT(option_state) state_of(sinter_answer answer) {
    if (!answer.id) return (WIT(option_state)){.is_some = false};
    return (WIT(option_state)){true, {.id = string(answer.id), .attributes = value(answer.attributes)}};
}

static bool failed(sinter_answer answer, WIT(failure) *failure) {
    if (answer.outcome < SINTER_PERMANENT) return false;
    *failure = (WIT(failure)){
        .kind = (WIT(failure_kind))(answer.outcome - SINTER_PERMANENT),
        .message = string(answer.message),
        .property = {answer.property != NULL, string(answer.property)},
        .state = state_of(answer),
        .retry_after_ms = {answer.retry_after_ms > 0, answer.retry_after_ms},
    };
    return true;
}

static bool operate(sinter_function *function, sinter_call call, const char *verb,
                    const WIT(operation) *operation, const WIT(existing) *old, WIT(progress) *progress,
                    WIT(failure) *failure) {
    call.verb = verb;
    call.key = text(operation->key);
    call.uncertain = operation->uncertain;
    call.abandoned = operation->abandoned;
    call.old_properties = old ? text(old->properties.data) : NULL;
    sinter_answer answer = run(function, &call);
    if (failed(answer, failure)) return false;
    if (answer.outcome == SINTER_DONE) {
        *progress = (WIT(progress)){SINTER_PROVIDER_TYPES_PROGRESS_DONE, {.done = state_of(answer)}};
        return true;
    }
    compiled_string_t checkpoint = string(answer.checkpoint);
    WIT(waiting) waiting = {
        .state = state_of(answer),
        .checkpoint = {checkpoint.ptr, checkpoint.len},
        .retry_after_ms = {answer.retry_after_ms > 0, answer.retry_after_ms},
        .note = {answer.message != NULL, string(answer.message)},
    };
    *progress = (WIT(progress)){SINTER_PROVIDER_TYPES_PROGRESS_PENDING, {.pending = waiting}};
    return true;
}

bool LIFECYCLE(create)(WIT(context) *context, WIT(operation) *operation, WIT(value) *properties,
                       WIT(progress) *progress, WIT(failure) *failure) {
    sinter_call call = begin(context, properties, NULL);
    return operate(type_of(context)->create, call, "create", operation, NULL, progress, failure);
}

bool LIFECYCLE(update)(WIT(context) *context, WIT(operation) *operation, WIT(existing) *old,
                       WIT(value) *properties, WIT(progress) *progress, WIT(failure) *failure) {
    if (!type_of(context)->update) return !failed(sinter_fail(SINTER_NEEDS_REPLACEMENT, NULL), failure);
    sinter_call call = begin(context, properties, &old->state);
    return operate(type_of(context)->update, call, "update", operation, old, progress, failure);
}

bool LIFECYCLE(delete)(WIT(context) *context, WIT(operation) *operation, WIT(existing) *old,
                       WIT(progress) *progress, WIT(failure) *failure) {
    sinter_call call = begin(context, &old->properties, &old->state);
    return operate(type_of(context)->destroy, call, "delete", operation, old, progress, failure);
}

bool LIFECYCLE(check_complete)(WIT(context) *context, WIT(operation) *operation, LIFECYCLE(check_t) *check,
                               WIT(progress) *progress, WIT(failure) *failure) {
    static const char *const verbs[] = {"create", "update", "delete", "act"};
    sinter_call call = begin(context, &check->properties, check->state.is_some ? &check->state.val : NULL);
    call.checkpoint = text((compiled_string_t){check->checkpoint.ptr, check->checkpoint.len});
    const WIT(existing) *old = check->old.is_some ? &check->old.val : NULL;
    return operate(type_of(context)->check, call, verbs[check->verb.tag], operation, old, progress, failure);
}

bool exports_sinter_provider_reading_read(WIT(context) *context, compiled_string_t *id, WIT(value) *properties,
                                          WIT(state) *state,
                                          exports_sinter_provider_reading_option_existing_t *found,
                                          WIT(failure) *failure) {
    sinter_call call = begin(context, properties, state);
    call.id = text(*id);
    sinter_answer answer = run(type_of(context)->read, &call);
    if (failed(answer, failure)) return false;
    found->is_some = answer.id != NULL;
    found->val = (WIT(existing)){.properties = value(answer.properties), .state = state_of(answer).val};
    if (answer.unchecked && state) {
        // Properties of which the whole is unknown.
        found->val.properties = value("null");
        SET_PLACES(found->val.properties.unknown, "[\"\"]");
    } else if (answer.unchecked && !answer.properties) {
        found->val.properties = value(call.properties);
    }
    return true;
}

bool exports_sinter_provider_planning_plan(WIT(context) *context, WIT(existing) *old, WIT(value) *properties,
                                           WIT(child_result) *child,
                                           exports_sinter_provider_planning_proposal_t *proposal,
                                           WIT(failure) *failure) {
    const sinter_type *type = type_of(context);
    sinter_call call = begin(context, properties, old ? &old->state : NULL);
    call.old_properties = old ? text(old->properties.data) : NULL;
    call.schema = properties_schema(type);
    call.unknown = "[]";
    for (size_t i = 0; i < properties->unknown.len; i++) {
        call.unknown = sinter_append(call.unknown, sinter_quote(text(properties->unknown.ptr[i])));
    }
    const char *because = old ? sinter_forcing(&call) : "[]";
    uint8_t unfinished = old && old->unfinished.is_some ? old->unfinished.val.tag : VERB(ACT);
    if (!old) {
        call.implied = SINTER_CREATE;
    } else if (sinter_item(because, 0) || unfinished == VERB(CREATE) || unfinished == VERB(DELETE)) {
        call.implied = SINTER_REPLACE_CREATE_FIRST;
    } else {
        call.implied = unfinished == VERB(UPDATE) || sinter_changes(&call, "") ? SINTER_UPDATE : SINTER_KEEP;
    }

    sinter_answer answer = run(type->plan, &call);
    if (failed(answer, failure)) return false;
    if (answer.change == SINTER_AS_IMPLIED) answer.change = call.implied;
    *proposal = (exports_sinter_provider_planning_proposal_t){.change = (uint8_t)(answer.change - SINTER_KEEP)};
    if (answer.change >= SINTER_REPLACE_CREATE_FIRST) {
        if (answer.property) because = sinter_append(because, sinter_quote(answer.property));
        SET_PLACES(proposal->because, because);
    }
    if (answer.change == SINTER_KEEP && old) {
        proposal->attributes = old->state.attributes;
        return true;
    }
    const char *unknown;
    proposal->attributes = value(sinter_foresee(type->attributes_schema, answer.attributes, &unknown));
    SET_PLACES(proposal->attributes.unknown, unknown);
    return true;
}

bool exports_sinter_provider_upgrades_upgrade(WIT(context) *context, uint32_t from_version, WIT(existing) *old,
                                              WIT(existing) *upgraded, WIT(failure) *failure) {
    sinter_call call = begin(context, &old->properties, &old->state);
    call.from_version = from_version;
    sinter_answer answer = run(type_of(context)->upgrade, &call);
    if (failed(answer, failure)) return false;
    *upgraded = *old;
    if (answer.id) upgraded->state.id = string(answer.id);
    if (answer.attributes) upgraded->state.attributes.data = string(answer.attributes);
    if (answer.properties) upgraded->properties.data = string(answer.properties);
    return true;
}

// The bindings call this to pull in a description of the world, which the build adds by other means.
void __component_type_object_force_link_compiled(void) {}
