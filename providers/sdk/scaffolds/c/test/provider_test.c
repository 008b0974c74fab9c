#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "sdk/sinter.h"

int main(void) {
    const sinter_type *greeting = sinter_this_provider.types[0];
    sinter_call call = {.unique_name = "hello", .properties = SINTER_JSON({"name": "Ann", "greeting": "Hello"})};
    sinter_answer answer = greeting->create(&call);
    assert(answer.outcome == SINTER_DONE);
    assert(strcmp(sinter_string(answer.attributes, "message"), "Hello, Ann!") == 0);
    puts("ok");
}
