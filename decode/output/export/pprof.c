/* Instructions and time by stack, as the gzipped Profile message of pprof's profile.proto. */
#include <zlib.h>

#include "decode/output/export/protobuf.h"
#include "decode/output/format.h"
#include "decode/output/output.h"
#include "decode/profile/call_graph.h"

#define FLUSH_SIZE 65536

enum field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
	VALUE_TYPE_NAME = 1,
	VALUE_TYPE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,
	LABEL_KEY = 1,
	LABEL_STRING = 2,
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_INLINE_FRAMES = 10,
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME = 3,
	FUNCTION_FILE = 4,
	FUNCTION_START_LINE = 5,
};

/* A function is a location too. The ID of both is its index plus one, and so is an image's. */
struct known_function {
	const struct function *function;
	struct source_line start;
};

struct writer {
	struct job *job;
	struct pool pool;
	struct stack_merger stacks;
	ARRAY(struct known_function) functions; /* by index */
	ARRAY(const char *) strings;            /* by number */
	struct map string_numbers;              /* by the pool's pointer */
	struct protobuf message;                /* what has not been compressed yet */
	gzFile file;
};

static void free_writer(struct writer *writer)
{
	if (writer->file)
		gzclose(writer->file);
	array_free(&writer->message);
	map_free(&writer->string_numbers);
	array_free(&writer->strings);
	array_free(&writer->functions);
	stack_merger_free(&writer->stacks);
	pool_free(&writer->pool);
}

static struct error *keep_function(void *context, const struct function **function)
{
	struct writer *writer = context;
	const struct function *own = *function;

	TRY(pool_function(&writer->pool, function));
	TRY_ALLOC(array_extend(&writer->functions, writer->pool.functions));
	struct known_function *known = &writer->functions.items[(*function)->index];

	if (!known->function) {
		TRY(function_start_line(writer->job->code, own, &known->start));
		TRY(pool_text(&writer->pool, &known->start.file));
	}
	for (const struct function *each = *function; each; each = each->outer)
		writer->functions.items[each->index].function = each;
	return NULL;
}

static struct error *put_text(struct writer *writer, enum field field, const char *text)
{
	if (!text)
		return NULL;
	TRY(pool_text(&writer->pool, &text));
	struct map_entry *entry = map_add(&writer->string_numbers, (uintptr_t)text);

	TRY_ALLOC(entry && (entry->value || array_push(&writer->strings, text)));
	entry->value = entry->value ?: writer->strings.count; /* the empty string is number 0 */
	protobuf_number(&writer->message, field, entry->value);
	return NULL;
}

static struct error *cannot_write(const struct writer *writer)
{
	return error_errno("cannot write %s", writer->job->options.path);
}

static struct error *flush(struct writer *writer, size_t least)
{
	struct protobuf *message = &writer->message;

	TRY_ALLOC(!message->has_failed);
	if (message->count < least)
		return NULL;
	if (gzfwrite(message->items, 1, message->count, writer->file) != message->count)
		return cannot_write(writer);
	message->count = 0;
	return NULL;
}

static struct error *put_sample_type(struct writer *writer, const char *name, const char *unit)
{
	size_t begun = protobuf_begin(&writer->message, PROFILE_SAMPLE_TYPE);

	TRY(put_text(writer, VALUE_TYPE_NAME, name));
	TRY(put_text(writer, VALUE_TYPE_UNIT, unit));
	protobuf_end(&writer->message, begun);
	return NULL;
}

/* The location of an inlined function holds those that it was inlined into. */
static struct error *put_sample(struct writer *writer, const struct node *node, bool has_times)
{
	const struct node *nodes = writer->stacks.merged.nodes.items, *frame = node;
	struct protobuf *out = &writer->message;
	size_t sample = protobuf_begin(out, PROFILE_SAMPLE);
	size_t begun = protobuf_begin(out, SAMPLE_LOCATIONS);

	for (const struct function *held = NULL; frame->parent; frame = &nodes[frame->parent]) {
		if (frame->function != held)
			protobuf_varint(out, frame->function->index + 1);
		/* NOLINTNEXTLINE(*.NullDereference): only the root has no function. */
		held = frame->function->outer;
	}
	protobuf_end(out, begun);
	begun = protobuf_begin(out, SAMPLE_VALUES);
	protobuf_varint(out, node->instructions);
	if (has_times)
		protobuf_varint(out, node->time);
	protobuf_end(out, begun);
	begun = protobuf_begin(out, SAMPLE_LABEL);
	TRY(put_text(writer, LABEL_KEY, "thread"));
	TRY(put_text(writer, LABEL_STRING, frame->function->name));
	protobuf_end(out, begun);
	protobuf_end(out, sample);
	return flush(writer, FLUSH_SIZE);
}

/* The flags tell pprof to look for no file of its own. */
static struct error *put_mapping(struct writer *writer, const struct image *image)
{
	struct protobuf *out = &writer->message;
	size_t begun = protobuf_begin(out, PROFILE_MAPPING);

	protobuf_number(out, MAPPING_ID, image->index + 1);
	TRY(put_text(writer, MAPPING_FILE, image->name));
	if (image->build_id.size)
		TRY(put_text(writer, MAPPING_BUILD_ID, build_id_format(&image->build_id).text));
	protobuf_number(out, MAPPING_HAS_FUNCTIONS, true);
	protobuf_number(out, MAPPING_HAS_FILES, true);
	protobuf_number(out, MAPPING_HAS_INLINE_FRAMES, true);
	protobuf_end(out, begun);
	return NULL;
}

/* pprof takes the first mapping for the program's, so libraries come last. */
static struct error *put_mappings(struct writer *writer)
{
	AUTO_FREE bool *is_written = calloc(writer->pool.images + 1, sizeof *is_written);

	TRY_ALLOC(is_written);
	for (int with_libraries = 0; with_libraries < 2; with_libraries++) {
		array_for_each (known, &writer->functions) {
			const struct image *image = known->function->image;

			if (!image || is_written[image->index] ||
			    (!with_libraries && (image->is_kernel || image_is_library(image))))
				continue;
			is_written[image->index] = true;
			TRY(put_mapping(writer, image));
		}
	}
	return NULL;
}

static struct error *put_function(struct writer *writer, const struct known_function *known)
{
	const struct function *function = known->function;
	struct protobuf *out = &writer->message;
	size_t begun = protobuf_begin(out, PROFILE_FUNCTION);

	protobuf_number(out, FUNCTION_ID, function->index + 1);
	TRY(put_text(writer, FUNCTION_NAME, function->name));
	/* Given the same name twice, pprof would cut it at its first bracket. */
	if (function->symbol && function->symbol->linkage_name != function->name)
		TRY(put_text(writer, FUNCTION_SYSTEM_NAME, function->symbol->linkage_name));
	TRY(put_text(writer, FUNCTION_FILE, known->start.file));
	protobuf_number(out, FUNCTION_START_LINE, known->start.line);
	protobuf_end(out, begun);

	begun = protobuf_begin(out, PROFILE_LOCATION);
	protobuf_number(out, LOCATION_ID, function->index + 1);
	if (function->image)
		protobuf_number(out, LOCATION_MAPPING, function->image->index + 1);
	for (; function; function = function->outer) {
		size_t line = protobuf_begin(out, LOCATION_LINE);

		protobuf_number(out, LINE_FUNCTION, function->index + 1);
		protobuf_end(out, line);
	}
	protobuf_end(out, begun);
	return flush(writer, FLUSH_SIZE);
}

static struct error *put_profile(struct writer *writer)
{
	const struct summary *summary = &writer->job->summary;
	bool has_times = clock_tells_time(summary->clock);
	struct warning warning = summary_warning(summary);

	TRY(put_sample_type(writer, "instructions", "count"));
	if (has_times)
		TRY(put_sample_type(writer, "time", "nanoseconds"));
	TRY(put_text(writer, PROFILE_DEFAULT_SAMPLE_TYPE, "instructions"));
	if (*warning.text)
		TRY(put_text(writer, PROFILE_COMMENT, warning.text));
	array_for_each (node, &writer->stacks.merged.nodes)
		if (node->instructions || (has_times && node->time))
			TRY(put_sample(writer, node, has_times));
	TRY(put_mappings(writer));
	array_for_each (known, &writer->functions)
		TRY(put_function(writer, known));
	protobuf_string(&writer->message, PROFILE_STRING, "");
	array_for_each (text, &writer->strings)
		protobuf_string(&writer->message, PROFILE_STRING, *text);
	return flush(writer, 0);
}

static struct error *write_pprof(struct job *job)
{
	CLEANUP(free_writer)
	struct writer writer = {
		job, .stacks = { .by_function = true, .keep = keep_function, .context = &writer }
	};

	do {
		TRY(merge_walk(job->walk, &writer.stacks));
		TRY(job->series.next(&job->series));
	} while (!job->series.is_over);
	TRY(job_summarise(job));
	writer.file = gzdopen(dup(fileno(job->out)), "w");
	if (!writer.file)
		return cannot_write(&writer);
	TRY(put_profile(&writer));
	return gzclose(TAKE(writer.file)) == Z_OK ? NULL : cannot_write(&writer);
}

const struct output pprof_export = {
	.name = "pprof",
	.help = "instructions and time by stack, for pprof and profile stores",
	.takes = TAKES_INPUTS,
	.needs = { STAGE_WALK, .inlines = true },
	.write = write_pprof,
	.usual_name = "profile.pb.gz",
	.is_binary = true,
};
