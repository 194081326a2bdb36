/* Functions and stacks, as every output that has them shows them. */
#pragma once

#include "common/json.h"
#include "decode/stack/tree.h"

/* The members `key` (its name), "file" and "address". */
void json_function(struct json *json, const char *key, const struct function *function);

/* The names of the frames, outermost first; null for NO_STACK. */
MUST_CHECK struct error *json_stack(struct json *json, const char *key,
				    const struct call_tree *tree, uint32_t stack);

/* Indents to `depth`. After `levels` it starts again, and says the depth. Returns the columns. */
size_t print_indent(FILE *out, uint32_t depth, uint32_t levels);
