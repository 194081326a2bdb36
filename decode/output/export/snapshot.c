/* Writes the .ini files of an exported snapshot (Arm's Debug and Trace Snapshot File Format). */
#include <inttypes.h>
#include <stdarg.h>

#include "common/text.h"
#include "decode/output/export/snapshot_parts.h"

#define STM_TRACE_ID_SHIFT 16 /* in STMTCSR and ITM_TCR */
#define TRACE_ID_MASK 0x7fu

struct error *snapshot_create(const struct snapshot_parts *parts, FILE **file, const char *format,
			      ...)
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

struct error *snapshot_finish(FILE **file)
{
	bool failed = ferror(*file);

	return fclose(TAKE(*file)) != 0 || failed ? error_errno("cannot write the snapshot") : NULL;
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

	TRY(snapshot_create(parts, &file, "cpu_%zu.ini", index));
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
	return snapshot_finish(&file);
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

	TRY(snapshot_create(parts, &file, "source_%zu.ini", index));
	put_comment(file, source->name);
	fprintf(file, "[device]\nname=source_%zu\nclass=trace_source\ntype=%s\n\n[regs]\n", index,
		types[source->protocol]);
	put_registers(file, source, parts->sources[index].trace_id & TRACE_ID_MASK);
	TRY(snapshot_finish(&file));
	return has_core(source) ? write_core(parts, index) : NULL;
}

static struct error *write_trace_metadata(const struct snapshot_parts *parts)
{
	size_t source_count = parts->recording->sources.count;
	FILE *file;

	TRY(snapshot_create(parts, &file, "trace.ini"));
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
	return snapshot_finish(&file);
}

static struct error *write_device_list(const struct snapshot_parts *parts)
{
	size_t devices = 0;
	FILE *file;

	TRY(snapshot_create(parts, &file, "snapshot.ini"));
	fputs("[snapshot]\nversion=1.0\n\n[device_list]\n", file);
	for (size_t i = 0; i < parts->recording->sources.count; i++) {
		if (!parts->sources[i].present)
			continue;
		if (has_core(&parts->recording->sources.items[i]))
			fprintf(file, "device%zu=cpu_%zu.ini\n", devices++, i);
		fprintf(file, "device%zu=source_%zu.ini\n", devices++, i);
	}
	fputs("\n[trace]\nmetadata=trace.ini\n", file);
	return snapshot_finish(&file);
}

static struct error *write_parts(struct snapshot_parts *parts, const struct feed *feed,
				 const struct cpu_list *cpus)
{
	TRY(snapshot_write_code(parts, feed));
	TRY(snapshot_write_trace(parts, cpus));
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

struct error *write_snapshot(const char *folder, const struct feed *feed,
			     const struct cpu_list *cpus, struct notes *notes)
{
	AUTO_FREE struct exported_source *sources =
		calloc(feed->recording->sources.count + 1, sizeof *sources);
	struct snapshot_parts parts = {
		.folder = folder, .recording = feed->recording, .notes = notes, .sources = sources
	};

	TRY_ALLOC(sources);
	struct error *error = write_parts(&parts, feed, cpus);

	array_free(&parts.buffer_formats);
	array_free(&parts.dumps);
	return error;
}
