// Symbolic links in a granted folder.
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "sdk/sinter.h"

// NULL, with `errno` set, if `path` is not a link.
static const char *target_of(const char *path) {
    char target[4096];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : sinter_format("%.*s", (int)length, target);
}

static sinter_answer link_at(const char *path, const char *target) {
    const char *fields = sinter_format("{\"path\": %s, \"target\": %s}", sinter_quote(path), sinter_quote(target));
    return (sinter_answer){.id = path, .attributes = fields, .properties = fields};
}

static sinter_answer failure_at(const char *path, int error) {
    return sinter_fail(SINTER_PERMANENT, sinter_format("%s: %s", path, strerror(error)));
}

static sinter_answer create(const sinter_call *call) {
    const char *path = sinter_string(call->properties, "path");
    const char *target = sinter_string(call->properties, "target");
    // After a lost answer, a link to the same target is this operation's own.
    const char *found = call->uncertain ? target_of(path) : NULL;
    if ((found && strcmp(found, target) == 0) || symlink(target, path) == 0) return link_at(path, target);
    return failure_at(path, errno);
}

static sinter_answer destroy(const sinter_call *call) {
    // A file that has taken the link's place is somebody else's.
    bool failed = target_of(call->id) ? unlink(call->id) != 0 : errno != EINVAL;
    if (failed && errno != ENOENT) return failure_at(call->id, errno);
    return (sinter_answer){.outcome = SINTER_DONE};
}

static sinter_answer look_up(const sinter_call *call) {
    const char *target = target_of(call->id);
    if (target) return link_at(call->id, target);
    return errno == ENOENT ? (sinter_answer){.outcome = SINTER_DONE} : failure_at(call->id, errno);
}

static const sinter_type symbolic_link = {
    .name = "Link",
    .description = "A symbolic link.",
    .properties_schema = SINTER_JSON({
        "type": "object",
        "properties": {
            "path": {"type": "string", "minLength": 1, "x-identity": true},
            "target": {"type": "string", "minLength": 1, "description": "Relative to the link."}
        },
        "required": ["path", "target"],
        "additionalProperties": false
    }),
    .attributes_schema = SINTER_JSON({
        "type": "object",
        "properties": {
            "path": {"type": "string", "x-echo": "/path"},
            "target": {"type": "string", "x-echo": "/target"}
        },
        "additionalProperties": false
    }),
    .repeatable_create = true,
    .create = create,
    .destroy = destroy,
    .read = look_up,
};

const sinter_provider sinter_this_provider = {
    .name = "links",
    .version = "0.1.0",
    .types = {&symbolic_link},
    .needs = {{"dirs", "to keep the links in"}},
};
