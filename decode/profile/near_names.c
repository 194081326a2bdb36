/* Ranks names by how much they differ from the one that was typed. */
#include "decode/profile/near_names.h"

#include <ctype.h>

#include "common/advice.h"
#include "common/map.h"

#define MAX_SUGGESTIONS 5
#define MAX_COMPARED 128 /* characters */
#define FAR SIZE_MAX

struct suggestion {
	const char *name;
	size_t distance;
};

/* Levenshtein's, whatever the case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	size_t row[MAX_COMPARED + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= b_length; j++) {
			size_t changed = diagonal +
					 (tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[b_length];
}

/* A name that holds the typed one is near however long it is, as a method's is with its class. */
static size_t distance_of(const char *name, const char *typed)
{
	size_t length = strlen(name), typed_length = strlen(typed), allowed = typed_length / 4 + 1;

	if (strcasestr(name, typed))
		return length - typed_length;
	if (typed_length > MAX_COMPARED || length > typed_length + allowed)
		return FAR;
	size_t distance = edit_distance(name, length, typed, typed_length);

	return distance <= allowed ? distance : FAR;
}

static int by_distance(const void *one, const void *other)
{
	const struct suggestion *a = one, *b = other;

	return COMPARE(a->distance, b->distance) ?: strcmp(a->name, b->name);
}

struct error *error_no_function(const struct call_tree *tree, const char *name)
{
	struct error *error = error_new("no function called '%s' ran", name);
	CLEANUP(map_free) struct map seen = { 0 };
	ARRAY(struct suggestion) near = { 0 };
	size_t listed = 0;

	array_for_each (node, &tree->nodes) {
		struct map_entry *entry = node->function && node->function->image
						  ? map_add(&seen, node->function->index)
						  : NULL;

		if (!entry || entry->value++)
			continue;
		const struct suggestion suggestion = { node->function->name,
						       distance_of(node->function->name, name) };

		if (suggestion.distance != FAR && !array_push(&near, suggestion))
			break;
	}
	array_sort(&near, by_distance);
	array_for_each (each, &near)
		if ((!listed || strcmp(each[-1].name, each->name) != 0) &&
		    listed++ < MAX_SUGGESTIONS)
			error = error_hint(error, "near match: %s", each->name);
	array_free(&near);
	return error_hint(error, ADVICE_LIST_FUNCTIONS);
}
