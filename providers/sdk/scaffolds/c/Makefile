# `make test` runs test/ natively. `sinter provider build` makes the component.
SOURCES = $(filter-out sdk/exports.c,$(wildcard *.c sdk/*.c test/*.c))

.PHONY: test
test:
	mkdir -p build
	$(CC) -Wall -g -D_GNU_SOURCE -I. $(CFLAGS) -o build/test $(SOURCES)
	build/test
