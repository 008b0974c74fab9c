#include "sdk/sinter.h"

static sinter_answer greet(const sinter_call *call) {
    const char *greeting = sinter_string(call->properties, "greeting");
    const char *message = sinter_format("%s, %s!", greeting, sinter_string(call->properties, "name"));
    return (sinter_answer){
        .id = call->unique_name,
        .attributes = sinter_format("{\"message\": %s}", sinter_quote(message)),
    };
}

static sinter_answer forget(const sinter_call *call) { return (sinter_answer){.outcome = SINTER_DONE}; }

static const sinter_type greeting = {
    .name = "Greeting",
    .description = "A message for somebody.",
    .properties_schema = SINTER_JSON({
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "Whom to greet.", "minLength": 1},
            "greeting": {"type": "string", "default": "Hello"}
        },
        "required": ["name"],
        "additionalProperties": false
    }),
    .attributes_schema = SINTER_JSON({"type": "object", "properties": {"message": {"type": "string"}}}),
    .repeatable_create = true,
    .create = greet,
    .update = greet,
    .destroy = forget,
};

const sinter_provider sinter_this_provider = {.name = "my-provider", .version = "0.1.0", .types = {&greeting}};
