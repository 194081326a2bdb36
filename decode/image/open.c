/* Opens and closes the code of a recording. */
#include "decode/image/files/given.h"
#include "decode/image/files/kernel.h"
#include "decode/image/spaces/spaces.h"

/* Lays the kinds of code over each other. */
static struct error *build_spaces(struct code *code)
{
	struct spaces *spaces = &code->spaces;
	struct forest *forest = &code->catalog.forest;

	TRY(given_place(code, &spaces->overrides));
	forest_freeze(forest);
	spaces->common = spaces->overrides;
	TRY(kernel_place(code, &spaces->common));
	forest_freeze(forest);
	spaces->bare = spaces->unknown =
		(struct space){ forest, spaces->common, .until = UNKNOWN_TIME };
	TRY(build_dump_spaces(code));
	TRY(build_process_spaces(code));
	TRY(build_unknown_space(code));
	given_assign(code);
	return NULL;
}

static struct error *build(struct code *code, const struct code_options *options)
{
	TRY(search_open(&code->search, code->recording, options->symfs));
	if (options->debuginfod)
		TRY(debuginfod_open(&code->search.debuginfod));
	TRY(given_open(code, options));
	return build_spaces(code);
}

struct error *code_open(const struct recording *recording, const struct code_options *options,
			struct code **result)
{
	struct code *code = malloc(sizeof *code);

	TRY_ALLOC(code);
	*code = (struct code){ .recording = recording, .lock = PTHREAD_MUTEX_INITIALIZER };

	struct error *error = build(code, options);

	if (error)
		code_close(code);
	else
		*result = code;
	return error;
}

void code_close(struct code *code)
{
	if (!code)
		return;
	array_for_each (image, &code->catalog.images) {
		symbol_table_free(image_entry(*image)->symbols);
		line_table_free(image_entry(*image)->lines);
	}
	catalog_free(&code->catalog);
	spaces_free(&code->spaces);
	given_free(&code->given);
	search_free(&code->search);
	kernel_free(&code->kernel);
	notes_free(&code->notes);
	array_for_each (binary, &code->binaries)
		binary_free(*binary);
	array_free(&code->binaries);
	array_for_each (text, &code->texts)
		free(*text);
	array_free(&code->texts);
	pthread_mutex_destroy(&code->lock);
	free(code);
}

struct code_tables code_tables(const struct code *code)
{
	const struct catalog *catalog = &code->catalog;

	return (struct code_tables){
		.mappings = catalog->mappings.items,
		.regions = catalog->regions.items,
		.images = catalog->images.items,
		.mapping_count = catalog->mappings.count,
		.region_count = catalog->regions.count,
		.space_count = code->spaces.count + 1,
		.image_count = catalog->images.count,
	};
}

static struct error *move_notes(struct notes *from, struct notes *to)
{
	array_for_each (line, &from->lines)
		TRY(notes_add(to, "%s", *line));
	to->omitted += from->omitted;
	notes_free(from);
	*from = (struct notes){ 0 };
	return NULL;
}

struct error *code_take_notes(struct code *code, struct notes *notes)
{
	pthread_mutex_lock(&code->lock);

	struct error *error = move_notes(&code->notes, notes);

	array_for_each (image, &code->catalog.images)
		error = error ?: move_notes(&image_entry(*image)->notes, notes);
	pthread_mutex_unlock(&code->lock);
	return error;
}
