/* Goes through each source file by line: forward to add what is missing, backward to settle. */
#include "decode/profile/covered_functions.h"

#include "common/map.h"
#include "decode/stack/function.h"

static bool share_file(const struct covered *a, const struct covered *b)
{
	return strcmp(a->place.file, b->place.file) == 0;
}

static bool share_line(const struct covered *a, const struct covered *b)
{
	return a->place.line == b->place.line && share_file(a, b);
}

static int by_line(const void *one, const void *other)
{
	const struct covered *a = one, *b = other;

	return strcmp(a->place.file, b->place.file) ?: COMPARE(a->place.line, b->place.line) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->address, b->address);
}

static bool is_or_is_clone_of(const char *name, const char *original)
{
	size_t length = strlen(original);

	return strncmp(name, original, length) == 0 && strchr(". ", name[length]);
}

/* Either name may be that of a clone, such as "parse.part.0". */
static bool is_line_of(const struct covered *line, const struct covered *function)
{
	return line->name && (is_or_is_clone_of(function->name, line->name) ||
			      is_or_is_clone_of(line->name, function->name));
}

/* "Ul" begins a mangled lambda. genhtml gives its lines to the function before it too. */
static bool may_be_lambda(const struct covered *function)
{
	if (function->is_inlined)
		return strstr(function->name, "{lambda(");
	const char *name = function->function->linkage_name;

	return strncmp(name, "_Z", 2) == 0 && strstr(name, "Ul");
}

/* The copies of a header's static function may seem to start on different lines. */
static struct error *align_copies(struct coverage *coverage)
{
	CLEANUP(map_free) struct map starts = { 0 };

	array_for_each (each, coverage) {
		if (each->kind != COVERED_FUNCTION)
			continue;
		struct map_entry *start =
			map_add(&starts, function_name_hash(each->place.file) * 1000003 +
						 function_name_hash(each->function->linkage_name));

		TRY_ALLOC(start);
		start->pointer = start->pointer ?: each;
		const struct covered *first = start->pointer;

		if (share_file(first, each) &&
		    strcmp(first->function->linkage_name, each->function->linkage_name) == 0)
			each->place = first->place;
	}
	return NULL;
}

/* Gives each function its first line, and the lines of an inlined function their function. */
static struct error *add_missing(struct coverage *coverage)
{
	struct covered function = { 0 };

	for (size_t i = 0, count = coverage->count; i < count; i++) {
		struct covered each = coverage->items[i];

		if (each.kind == COVERED_FUNCTION) {
			function = each;
			each.kind = COVERED_LINE;
			if (i + 1 == count || !share_line(&each, &coverage->items[i + 1]))
				TRY_ALLOC(array_push(coverage, each));
		} else if (each.kind == COVERED_LINE && each.is_inlined &&
			   (!function.place.file || !share_file(&function, &each) ||
			    (!share_line(&function, &each) && !is_line_of(&each, &function)))) {
			function = (struct covered){ COVERED_FUNCTION, each.place,
						     .name = each.name, .is_inlined = true };
			TRY_ALLOC(array_push(coverage, function));
		}
	}
	return NULL;
}

/*
 * Settles the functions from `first` up to `line`, on which they start. `ran` is the first line
 * that ran, from there up to the next function. Returns whether they can stay.
 */
static bool settle_functions(struct covered *first, struct covered *line, const struct covered *ran)
{
	uint64_t entries = 0;

	for (struct covered *each = first; each->kind == COVERED_FUNCTION; each++)
		entries += each->count;
	if (!ran)
		line->count = entries;
	if (!ran || entries)
		return true;
	/* It ran only where it was inlined. Else the line is of a function around this one. */
	if (ran == line || is_line_of(ran, first))
		first->count = ran->count;
	return first->count;
}

struct error *reconcile_coverage(struct coverage *coverage)
{
	const struct covered *ran = NULL;
	size_t kept = 0;

	TRY(align_copies(coverage));
	array_sort(coverage, by_line);
	TRY(add_missing(coverage));
	array_sort(coverage, by_line);
	AUTO_FREE bool *is_dropped = calloc(coverage->count + 1, sizeof *is_dropped);
	struct covered *items = coverage->items;

	TRY_ALLOC(is_dropped);
	for (size_t end = coverage->count, first; end; end = first) {
		struct covered *line = &items[end - 1];
		bool has_functions, has_branched = false;

		for (first = end - 1; first && share_line(&items[first - 1], line); first--)
			has_branched |=
				items[first - 1].kind == COVERED_BRANCH && items[first - 1].count;
		if (line->count || (ran && !share_file(ran, line)))
			ran = line->count ? line : NULL;
		has_functions = items[first].kind == COVERED_FUNCTION &&
				settle_functions(&items[first], line, ran);
		ran = has_functions && !may_be_lambda(&items[first]) ? NULL : ran;
		for (size_t i = first; i < end - 1; i++)
			is_dropped[i] = items[i].kind == COVERED_FUNCTION
						? !has_functions
						: line->count && !has_branched;
	}
	for (size_t i = 0; i < coverage->count; i++)
		if (!is_dropped[i])
			items[kept++] = items[i];
	coverage->count = kept;
	return NULL;
}
