/* Comparing the names of functions. */
#include "decode/stack/function.h"

static bool is_spelt(const char *own, const char *name, size_t length)
{
	return own && strncmp(own, name, length) == 0 && (!own[length] || own[length] == '(');
}

bool function_is_named(const struct function *function, const char *name, size_t length)
{
	return is_spelt(function->name, name, length) ||
	       (function->symbol && is_spelt(function->symbol->linkage_name, name, length));
}

uint64_t function_name_hash(const char *name)
{
	uint64_t hash = 0;

	for (; *name; name++)
		hash = hash * 131 + (unsigned char)*name;
	return hash;
}
