/* A folder of code, trace and .ini files (Arm's Debug and Trace Snapshot File Format). */
#include <inttypes.h>
#include <search.h>
#include <stdarg.h>

#include "common/advice.h"
#include "common/map.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/input/demux.h"
#include "decode/output/export/reframe.h"
#include "decode/output/output.h"

#define BUFFER_FILE "trace_%zu.bin"      /* by its index */
#define DUMP_FILE "code_%" PRIx64 ".bin" /* by its address: no recorded name becomes a path */
#define READ_SIZE (256 * KIB)
#define STM_TRACE_ID_SHIFT 16 /* in STMTCSR and ITM_TCR */
#define TRACE_ID_MASK 0x7fu

struct snapshot_parts {
	const char *folder;
	const struct recording *recording;
	struct notes *notes;
	struct exported_source *sources; /* one for each of the recording's */
	ARRAY(const char *) buffer_formats;
	ARRAY(const struct mapping *) dumps;
	void *by_address; /* tsearch()'s tree of their mappings */
	struct map files; /* a region's index -> a mapping of it that was written */
};

static PRINTF_LIKE(3, 4) struct error *create_file(const struct snapshot_parts *parts, FILE **file,
						   const char *format, ...)
{
	char name[64];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(name, sizeof name, format, arguments);
	va_end(arguments);
	AUTO_FREE char *path = text_format("%s/%s", parts->folder, name);

	TRY_ALLOC(path);
	*file = fopen(path, "wxe");
	return *file ? NULL : error_errno("cannot write the snapshot's %s", name);
}

/* Closes it, and checks that all was written. */
static struct error *finish_file(FILE **file)
{
	bool failed = ferror(*file);

	return fclose(TAKE(*file)) != 0 || failed ? error_errno("cannot write the snapshot") : NULL;
}

struct use {
	const struct mapping *mapping;
	uint64_t instructions;
	bool needed;
};

/* A range may run on from one mapping into the next, where no range starts. */
static void mark_next_mapping(const struct feed *feed, const struct item *item,
			      const struct mapping *mapping, struct use *uses)
{
	bool stands_in = !thread_is_recorded(item->thread);
	uint64_t until;
	const struct space *space = code_space(feed->code, item->source,
					       stands_in ? NULL : item->thread, item->time, &until);
	const struct mapping *next = space_find(space, mapping->end);

	if (next)
		uses[next->index].needed = true;
}

static struct error *count_uses(const struct feed *feed, struct use *uses)
{
	const struct block *blocks = flow_blocks(feed->flow);

	for (;;) {
		const struct item *item;

		TRY(feed_next(feed, &item));
		if (!item)
			return NULL;
		if (item->kind != ITEM_RANGES || !item->selected)
			continue;
		for (size_t i = 0; i < item->ranges.count; i++) {
			const struct block *block = &blocks[range_block(item->ranges.items[i])];
			struct use *use = &uses[item->ranges.items[i].mapping];

			use->needed = true;
			use->instructions += block->insns;
			if ((uint64_t)block->offset + block->size > use->mapping->region->size)
				mark_next_mapping(feed, item, use->mapping, uses);
		}
	}
}

static int most_used_first(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	return a->instructions != b->instructions ? COMPARE(b->instructions, a->instructions)
						  : COMPARE(a->mapping->index, b->mapping->index);
}

static uint64_t code_end(const struct mapping *mapping)
{
	return mapping->start + mapping->region->size;
}

/* Those that overlap are equal. */
static int compare_spans(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	return code_end(a) <= b->start ? -1 : code_end(b) <= a->start;
}

static bool holds_same_code(const struct mapping *dump, const struct mapping *mapping)
{
	if (dump->region == mapping->region && dump->start == mapping->start)
		return true;
	return dump->start <= mapping->start && code_end(mapping) <= code_end(dump) &&
	       !memcmp(dump->region->bytes + (mapping->start - dump->start), mapping->region->bytes,
		       mapping->region->size);
}

/* OpenCSD maps a file at one address only, so the same code at another gets a second name. */
static bool link_dump(const struct snapshot_parts *parts, const struct mapping *written,
		      const struct mapping *mapping)
{
	AUTO_FREE char *old = text_format("%s/" DUMP_FILE, parts->folder, written->start);
	AUTO_FREE char *new = text_format("%s/" DUMP_FILE, parts->folder, mapping->start);

	return old && new &&link(old, new) == 0;
}

static struct error *add_dump(struct snapshot_parts *parts, const struct use *use)
{
	const struct mapping *mapping = use->mapping;
	const struct mapping **node = tsearch(mapping, &parts->by_address, compare_spans);
	FILE *file;

	TRY_ALLOC(node);
	const struct mapping *rival = *node == mapping ? NULL : *node;

	if (rival && holds_same_code(rival, mapping))
		return NULL;
	if (rival)
		return notes_add(
			parts->notes,
			"a snapshot has one address space: %s at 0x%" PRIx64
			" is left out for %s, so its %s instruction%s will decode wrongly; " ADVICE_CHOOSE_SPACE,
			mapping->region->image->name, mapping->start, rival->region->image->name,
			format_count(use->instructions).text, plural(use->instructions));
	struct map_entry *written = map_add(&parts->files, mapping->region->index);

	TRY_ALLOC(written);
	TRY_ALLOC(array_push(&parts->dumps, mapping));
	if (written->pointer && link_dump(parts, written->pointer, mapping))
		return NULL;
	written->pointer = (void *)mapping;
	TRY(create_file(parts, &file, DUMP_FILE, mapping->start));
	fwrite(mapping->region->bytes, 1, mapping->region->size, file);
	return finish_file(&file);
}

/* A snapshot has one address space for all time. */
static struct error *write_code(struct snapshot_parts *parts, const struct feed *feed)
{
	const struct code_tables tables = code_tables(feed->code);
	AUTO_FREE struct use *uses = calloc(tables.mapping_count + 1, sizeof *uses);

	TRY_ALLOC(uses);
	for (size_t i = 0; i < tables.mapping_count; i++)
		uses[i].mapping = tables.mappings[i];
	TRY(count_uses(feed, uses));
	qsort(uses, tables.mapping_count, sizeof *uses, most_used_first);
	for (const struct use *use = uses; use < uses + tables.mapping_count; use++) {
		if (!use->needed)
			continue;
		TRY(mapping_load(feed->code, use->mapping));
		if (use->mapping->region->bytes && use->mapping->region->size)
			TRY(add_dump(parts, use));
	}
	if (!parts->dumps.count)
		return notes_add(parts->notes,
				 "the snapshot has no code: only its packets can be listed");
	return NULL;
}

static bool same_buffer(const struct chunk *a, const struct chunk *b)
{
	return a->framing == b->framing &&
	       (a->framing == FRAMING_NONE ? a->source == b->source : a->sink == b->sink);
}

/* The format has no word for a trace port's framing, so that is taken off. */
static struct error *copy_chunk(const struct chunk *chunk, FILE *file)
{
	AUTO_FREE uint8_t *slab = malloc(READ_SIZE + FRAME_SIZE);
	struct slab_cursor cursor = { 0 };
	struct chunk copied = *chunk;

	TRY_ALLOC(slab);
	if (copied.framing == FRAMING_DSTREAM)
		copied.framing = FRAMING_NONE; /* as it is stored */
	while (cursor.offset < chunk->size && !ferror(file)) {
		size_t size = MIN(chunk->size - cursor.offset, READ_SIZE);

		TRY(slab_read(&copied, &cursor, slab, &size));
		fwrite(slab, 1, size, file);
	}
	return NULL;
}

/* Copies `first`, and the later chunks that belong in its buffer. */
static struct error *copy_buffer(struct snapshot_parts *parts, const struct chunk *first)
{
	AUTO_FCLOSE FILE *file = NULL;

	TRY(create_file(parts, &file, BUFFER_FILE, parts->buffer_formats.count));
	for (const struct chunk *chunk = first; chunk <= array_last(&parts->recording->chunks);
	     chunk++) {
		if (!same_buffer(chunk, first))
			continue;
		TRY(copy_chunk(chunk, file));
		if (chunk != first)
			TRY(notes_add(parts->notes,
				      "a snapshot cannot mark where one chunk of this "
				      "trace ends: the flow may be wrong at the joins"));
	}
	TRY_ALLOC(array_push(&parts->buffer_formats, first->framing == FRAMING_NONE ? "source_data"
						     : first->framing == FRAMING_DSTREAM
							     ? "dstream_coresight"
							     : "coresight"));
	return finish_file(&file);
}

static struct error *copy_buffers(struct snapshot_parts *parts, const struct cpu_list *cpus)
{
	const struct recording *recording = parts->recording;

	array_for_each (chunk, &recording->chunks) {
		bool is_new = false;

		for (size_t i = 0; i < recording->sources.count; i++) {
			const struct source *source = &recording->sources.items[i];

			if (parts->sources[i].present || !snapshot_takes(recording, cpus, chunk, i))
				continue;
			parts->sources[i] = (struct exported_source){ true, source->trace_id,
								      parts->buffer_formats.count };
			is_new = true;
		}
		if (is_new)
			TRY(copy_buffer(parts, chunk));
	}
	return NULL;
}

static bool can_reframe(const struct recording *recording)
{
	array_for_each (source, &recording->sources)
		if (source->protocol != PROTOCOL_ETM4 && source->protocol != PROTOCOL_ETE)
			return false;
	array_for_each (chunk, &recording->chunks)
		if (chunk->framing == FRAMING_DSTREAM)
			return false;
	return recording->kind != INPUT_SNAPSHOT;
}

/* The trace is framed anew where that helps, and else copied. */
static struct error *write_trace(struct snapshot_parts *parts, const struct cpu_list *cpus)
{
	AUTO_FCLOSE FILE *file = NULL;

	if (!can_reframe(parts->recording))
		return copy_buffers(parts, cpus);
	TRY(create_file(parts, &file, BUFFER_FILE, (size_t)0));
	TRY(reframe(parts->recording, cpus, file, parts->sources, parts->notes));
	TRY_ALLOC(array_push(&parts->buffer_formats, "coresight"));
	return finish_file(&file);
}

/* The architecture's name serves as a core's, and stays right for cores that OpenCSD never met. */
static const char *core_type(const struct source *source)
{
	static const char *const types[][3] = {
		[ARCHITECTURE_V8] = { "ARM-AA64", "ARM-AA64-R", "ARMv8-M" },
		[ARCHITECTURE_V7] = { "ARMv7-A", "ARMv7-R", "ARMv7-M" },
	};

	return types[source->architecture][source->profile];
}

static bool has_core(const struct source *source)
{
	return source->protocol != PROTOCOL_STM && source->protocol != PROTOCOL_ITM;
}

static void put_comment(FILE *file, const char *text)
{
	fputs("; ", file);
	print_safely(file, text);
	fputc('\n', file);
}

static struct error *write_core(const struct snapshot_parts *parts, size_t index)
{
	const struct source *source = &parts->recording->sources.items[index];
	FILE *file;

	TRY(create_file(parts, &file, "cpu_%zu.ini", index));
	put_comment(file, source->name);
	fprintf(file, "[device]\nname=cpu_%zu\nclass=core\ntype=%s\n\n[regs]\n", index,
		core_type(source));
	for (size_t i = 0; i < parts->dumps.count; i++) {
		const struct mapping *mapping = parts->dumps.items[i];

		fputc('\n', file);
		put_comment(file, basename(mapping->region->image->name));
		fprintf(file,
			"[dump%zu]\nfile=" DUMP_FILE "\naddress=0x%" PRIx64 "\nlength=0x%" PRIx32
			"\n",
			i, mapping->start, mapping->start, mapping->region->size);
	}
	return finish_file(&file);
}

static void put_register(FILE *file, const char *name, uint32_t value)
{
	fprintf(file, "%s=0x%08" PRIx32 "\n", name, value);
}

static void put_registers(FILE *file, const struct source *source, uint32_t trace_id)
{
	switch (source->protocol) {
	case PROTOCOL_ETE:
		put_register(file, "TRCDEVARCH", source->etm4.devarch);
		/* fall through */
	case PROTOCOL_ETM4:
		put_register(file, "TRCCONFIGR", source->etm4.configr);
		put_register(file, "TRCTRACEIDR", trace_id);
		for (size_t i = 0; i < COUNT_OF(source->etm4.idr); i++)
			if (i <= 2 || i >= 8) /* the others do not bear on decoding */
				fprintf(file, "TRCIDR%zu=0x%08" PRIx32 "\n", i,
					source->etm4.idr[i]);
		break;
	case PROTOCOL_ETM3:
	case PROTOCOL_PTM:
		put_register(file, "ETMCR", source->etm3.cr);
		put_register(file, "ETMCCER", source->etm3.ccer);
		put_register(file, "ETMIDR", source->etm3.idr);
		put_register(file, "ETMTRACEIDR", trace_id);
		break;
	case PROTOCOL_STM:
	case PROTOCOL_ITM:
		put_register(file, source->protocol == PROTOCOL_STM ? "STMTCSR" : "ITMTCR",
			     (source->control & ~(TRACE_ID_MASK << STM_TRACE_ID_SHIFT)) |
				     trace_id << STM_TRACE_ID_SHIFT);
		break;
	}
}

static struct error *write_source(const struct snapshot_parts *parts, size_t index)
{
	static const char *const types[] = {
		[PROTOCOL_ETM4] = "ETM4",  [PROTOCOL_ETE] = "ETE", [PROTOCOL_ETM3] = "ETM3.5",
		[PROTOCOL_PTM] = "PTM1.1", [PROTOCOL_STM] = "STM", [PROTOCOL_ITM] = "ITM",
	};
	const struct source *source = &parts->recording->sources.items[index];
	FILE *file;

	TRY(create_file(parts, &file, "source_%zu.ini", index));
	put_comment(file, source->name);
	fprintf(file, "[device]\nname=source_%zu\nclass=trace_source\ntype=%s\n\n[regs]\n", index,
		types[source->protocol]);
	put_registers(file, source, parts->sources[index].trace_id & TRACE_ID_MASK);
	TRY(finish_file(&file));
	return has_core(source) ? write_core(parts, index) : NULL;
}

static struct error *write_trace_metadata(const struct snapshot_parts *parts)
{
	size_t source_count = parts->recording->sources.count;
	FILE *file;

	TRY(create_file(parts, &file, "trace.ini"));
	fputs("[trace_buffers]\nbuffers=", file);
	for (size_t i = 0; i < parts->buffer_formats.count; i++)
		fprintf(file, "%sbuffer%zu", i ? "," : "", i);
	for (size_t i = 0; i < parts->buffer_formats.count; i++)
		fprintf(file, "\n\n[buffer%zu]\nname=trace_%zu\nfile=" BUFFER_FILE "\nformat=%s", i,
			i, i, parts->buffer_formats.items[i]);
	fputs("\n\n[source_buffers]\n", file);
	for (size_t i = 0; i < source_count; i++)
		if (parts->sources[i].present)
			fprintf(file, "source_%zu=trace_%zu\n", i, parts->sources[i].buffer);
	fputs("\n[core_trace_sources]\n", file);
	for (size_t i = 0; i < source_count; i++)
		if (parts->sources[i].present && has_core(&parts->recording->sources.items[i]))
			fprintf(file, "cpu_%zu=source_%zu\n", i, i);
	return finish_file(&file);
}

static struct error *write_device_list(const struct snapshot_parts *parts)
{
	size_t devices = 0;
	FILE *file;

	TRY(create_file(parts, &file, "snapshot.ini"));
	fputs("[snapshot]\nversion=1.0\n\n[device_list]\n", file);
	for (size_t i = 0; i < parts->recording->sources.count; i++) {
		if (!parts->sources[i].present)
			continue;
		if (has_core(&parts->recording->sources.items[i]))
			fprintf(file, "device%zu=cpu_%zu.ini\n", devices++, i);
		fprintf(file, "device%zu=source_%zu.ini\n", devices++, i);
	}
	fputs("\n[trace]\nmetadata=trace.ini\n", file);
	return finish_file(&file);
}

static struct error *write_parts(struct snapshot_parts *parts, const struct feed *feed,
				 const struct cpu_list *cpus)
{
	TRY(write_code(parts, feed));
	TRY(write_trace(parts, cpus));
	for (size_t i = 0; i < parts->recording->sources.count; i++)
		if (parts->sources[i].present)
			TRY(write_source(parts, i));
	TRY(write_trace_metadata(parts));
	TRY(write_device_list(parts));
	if (parts->buffer_formats.count > 1)
		TRY(notes_add(
			parts->notes,
			"trc_pkt_lister reads one buffer at a time: give it -src_name trace_0 "
			"to trace_%zu",
			parts->buffer_formats.count - 1));
	if (parts->recording->kind != INPUT_PERF_DATA)
		return NULL;
	return notes_add(parts->notes,
			 "a snapshot holds trace and code only: symbols, thread names, "
			 "the clock, events and the record of lost trace stay behind");
}

static void keep_mapping(void *mapping)
{
	(void)mapping;
}

/* The flow is read only to learn which code ran. */
static struct error *write_snapshot(struct job *job)
{
	AUTO_FREE struct exported_source *sources =
		calloc(job->recording->sources.count + 1, sizeof *sources);
	struct snapshot_parts parts = { job->folder, job->recording, &job->notes,
					.sources = sources };

	TRY_ALLOC(sources);
	struct error *error = write_parts(&parts, &job->feed, &job->options.filter.cpus);

	array_free(&parts.buffer_formats);
	array_free(&parts.dumps);
	tdestroy(parts.by_address, keep_mapping);
	map_free(&parts.files);
	return error;
}

/* Without code, it still lets another decoder list the packets. */
const struct output snapshot_export = {
	.name = "snapshot",
	.help = "an Arm snapshot folder, for trc_pkt_lister",
	.needs = { STAGE_FLOW, .no_code = true },
	.write = write_snapshot,
	.usual_name = "snapshot",
	.is_folder = true,
};
