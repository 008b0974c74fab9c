// Stands in for the host in a unit test.
#include <stdio.h>

#include "sinter.h"

#ifndef __wasm__
void sinter_log(sinter_level level, const char *message) {
    static const char *const names[] = {"debug", "info", "warn", "error"};
    fprintf(stderr, "%s: %s\n", names[level], message);
}
#endif
