/* A bare copy of a sink's buffer. It describes nothing, so all is detected, given or assumed. */
#include <strings.h>

#include "common/advice.h"
#include "common/file.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/input/framing.h"
#include "decode/input/readers.h"
#include "decode/input/registers.h"

#define ZERO_BLOCK (16 * KIB)
#define LEAST_UNUSED 64 /* fewer zeros may be a part of the trace */

static const struct {
	const char *name, *description;
} framings[] = {
	[FRAMING_MEMORY] = { "memory", "formatter frames" },
	[FRAMING_PORT] = { "tpiu", "formatter frames from a TPIU" },
	[FRAMING_DSTREAM] = { "dstream", "formatter frames from a DSTREAM probe" },
	[FRAMING_NONE] = { "none", "one unformatted stream" },
};

/* Some files that people pass by mistake have bytes that look like a synchronisation packet. */
static struct error *refuse_other_formats(const struct input_file *file)
{
	static const struct {
		size_t offset;
		const char *magic, *what, *fix;
	} formats[] = {
		{ 0, "\177ELF", "an ELF file", ADVICE_FILE_IS_CODE },
		{ 0, "\x1f\x8b\x08", "compressed with gzip", "zcat FILE | cstrace report -" },
		{ 0, "\x28\xb5\x2f\xfd", "compressed with zstd",
		  "zstdcat FILE | cstrace report -" },
		{ 0, "\3757zXZ", "compressed with xz", "xzcat FILE | cstrace report -" },
		{ 0, "PK\3\4", "a zip archive", "unpack it first" },
		{ 257, "ustar", "a tar archive", "unpack it first" },
		{ 0, "PERFFILE", "in a perf.data format from before CoreSight", "record again" },
		{ 0, TRAILER_MAGIC, "the " TRAILER_PART_SUFFIX " file of a recording",
		  "name the recording itself" },
	};
	char head[512] = "";

	TRY(file_read_at(file->fd, file->name, 0, head, MIN(file->size, sizeof head)));
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (memcmp(head + formats[i].offset, formats[i].magic, strlen(formats[i].magic)) ==
		    0)
			return error_hint(error_new("%s is %s", file->name, formats[i].what),
					  "try: %s", formats[i].fix);
	return NULL;
}

static struct error *set_register(struct source *source, const char *text)
{
	AUTO_FREE char *name = strdup(skip_blanks(text));
	uint64_t value;

	TRY_ALLOC(name);
	char *equals = strchr(name, '=');

	if (!equals)
		return error_usage(FLAG_REGISTER
				   " takes NAME=VALUE, such as TRCIDR0=0x28000ea1, not '%s'",
				   text);
	*equals = '\0';
	trim_blanks(name);
	if (!source_has_register(source, name))
		return error_hint(error_usage("decoding %s uses no register called %s",
					      protocol_name(source->protocol), name),
				  "it uses %s", register_names(source->protocol));
	TRY(parse_number(equals + 1, UINT32_MAX, &value));
	source_set_register(source, name, (uint32_t)value);
	return NULL;
}

static struct error *describe_unit(struct recording *recording, const struct input_options *options,
				   struct source *source)
{
	enum protocol protocol = PROTOCOL_ETM4;

	if (options->protocol && !protocol_from_name(skip_blanks(options->protocol), &protocol))
		return error_usage(FLAG_PROTOCOL
				   " takes etm4, ete, etm3, ptm, stm or itm, not '%s'",
				   options->protocol);
	*source = typical_source(protocol);
	for (size_t i = 0; i < options->register_count; i++)
		TRY(set_register(source, options->registers[i]));
	source_set_core(source, "");
	if (protocol == PROTOCOL_STM || protocol == PROTOCOL_ITM)
		return NULL;
	if (options->register_count)
		return notes_add(&recording->notes,
				 "assuming the %s %s for the registers not given",
				 typical_unit_name(protocol), protocol_name(protocol));
	return notes_add(&recording->notes,
			 "assuming the registers of the %s %s; for another unit, pass %s--register",
			 typical_unit_name(protocol), protocol_name(protocol),
			 options->protocol ? "" : FLAG_PROTOCOL " or ");
}

/* Memory that the sink never reached is zero, which would read as more of the last stream. */
static struct error *trim_unused(struct recording *recording, struct chunk *chunk)
{
	uint8_t block[ZERO_BLOCK];
	uint64_t used = chunk->size;

	for (size_t left = 0; used && !left;) {
		size_t size = MIN(used, sizeof block);

		TRY(file_read_at(chunk->fd, chunk->file, used - size, block, size));
		for (left = size; left && !block[left - 1]; left--)
			used--;
	}
	if (!used)
		return error_hint(
			error_new("%s holds only zeros: no trace reached the sink", chunk->file),
			"try: cstrace doctor, on the board");
	used = roundup(used, FRAME_SIZE);
	if (used + LEAST_UNUSED > chunk->size)
		return NULL;
	uint64_t unused = chunk->size - used;

	chunk->size = used;
	return notes_add(&recording->notes, "the last %s are zeros, taken for unused buffer",
			 format_size(unused).text);
}

static struct error *choose_framing(const char *name, enum protocol protocol, struct chunk *chunk)
{
	bool found;

	for (size_t i = 0; name && i < COUNT_OF(framings); i++) {
		chunk->framing = (enum framing)i;
		if (is_typed_word(name, framings[i].name))
			return NULL;
	}
	if (name)
		return error_usage(FLAG_FRAMING " takes memory, tpiu, dstream or none, not '%s'",
				   name);
	TRY(framing_detect(chunk, protocol, &found));
	if (found)
		return NULL;
	return error_hint(
		error_new(
			"%s is neither a perf.data file nor a dump of %s trace: it has no synchronisation packet",
			chunk->file, protocol_name(protocol)),
		ADVICE_OTHER_PROTOCOL);
}

static struct error *add_stream(struct recording *recording, struct source source)
{
	source.name = "the dump";
	source.trace_id = MAX(source.trace_id, 0);
	TRY(recording_add_source(recording, &source));
	return notes_add(&recording->notes, "%s is a bare dump: %s%s", recording->path,
			 framings[FRAMING_NONE].description,
			 source.protocol == PROTOCOL_ETM4 ? "; " ADVICE_TRBE_PROTOCOL : "");
}

static struct error *add_framed_sources(struct recording *recording, const struct chunk *chunk,
					struct source source)
{
	char ids[TRACE_ID_COUNT * sizeof ", 0x00"] = "", *end = ids;
	struct id_counts counts;

	TRY(framing_count_ids(chunk, source.protocol, &counts));
	for (source.trace_id = 1; source.trace_id <= TRACE_ID_LAST; source.trace_id++) {
		if (!counts.bytes[source.trace_id])
			continue;
		source.name = storage_format(recording->storage, "ID 0x%02x", source.trace_id);
		TRY(recording_add_source(recording, &source));
		end += sprintf(end, "%s0x%02x", end > ids ? ", " : "", source.trace_id);
	}
	if (!recording->sources.count)
		return error_hint(error_new("%s has no trace ID when read as %s", chunk->file,
					    framings[chunk->framing].description),
				  ADVICE_DETECT_FRAMING);
	TRY(notes_add(&recording->notes, "%s is a bare dump: %s, with the trace ID%s %s",
		      chunk->file, framings[chunk->framing].description,
		      plural(recording->sources.count), ids));
	array_for_each (added, &recording->sources)
		if (!counts.syncs[added->trace_id])
			TRY(notes_add(
				&recording->notes,
				"trace ID 0x%02x has %s but no %s synchronisation packet: it is too short, damaged or of another protocol",
				added->trace_id, format_size(counts.bytes[added->trace_id]).text,
				protocol_name(source.protocol)));
	return NULL;
}

struct error *dump_read(struct recording *recording, const struct input_file *file,
			const struct input_options *options)
{
	struct chunk chunk = { .fd = file->fd,
			       .file = file->name,
			       .size = file->size,
			       .cpu = UNKNOWN_ID,
			       .end = UNKNOWN_TIME };
	struct source source = { 0 };

	recording->traces_kernel = true;
	if (!options->framing)
		TRY(refuse_other_formats(file));
	TRY(describe_unit(recording, options, &source));
	TRY(trim_unused(recording, &chunk));
	TRY(choose_framing(options->framing, source.protocol, &chunk));
	TRY_ALLOC(array_push(&recording->chunks, chunk));
	if (chunk.framing == FRAMING_NONE)
		return add_stream(recording, source);
	return add_framed_sources(recording, &chunk, source);
}
