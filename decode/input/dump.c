/* A bare copy of a sink's buffer. It describes nothing, so all is detected, given or assumed. */
#include <strings.h>

#include "common/advice.h"
#include "common/file.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/input/framing.h"
#include "decode/input/readers.h"
#include "decode/input/registers.h"
#include "decode/input/unwritten.h"
#include "elf/attributes.h"

/* More IDs without a synchronisation than this are damage, and no sources. */
#define MOST_SILENT_IDS 7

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

/* What is wrong with an image is said when the code is opened. */
static struct elf_target target_of(const char *image)
{
	const char *at = access(image, F_OK) == 0 ? NULL : strrchr(image, '@');
	AUTO_FREE char *path = strndup(image, at ? (size_t)(at - image) : SIZE_MAX);
	AUTO_STORAGE struct recording_storage *storage = storage_new();
	AUTO_CLOSE_ELF struct elf_file elf = { 0 };
	struct input_file file;

	if (path && storage)
		error_free(storage_open(storage, path, &file)
				   ?: elf_file_open(file.fd, path, &elf));
	return elf.elf ? elf_target_of(&elf) : (struct elf_target){ 0 };
}

/* Returns the name of the core whose registers it took. */
static const char *assume_core(const struct input_options *options, struct source *source)
{
	bool is_etm3 = source->protocol == PROTOCOL_ETM3;

	for (size_t i = 0;
	     i < options->image_count && (is_etm3 || source->protocol == PROTOCOL_ETM4); i++) {
		struct elf_target target = target_of(options->images[i]);

		if (target.is_m_profile) {
			source_make_cortex_m(source, target.is_v8);
			return is_etm3 ? "Cortex-M3/M4" : target.is_v8 ? "Cortex-M33" : "Cortex-M7";
		}
	}
	return typical_unit_name(source->protocol);
}

/* A Cortex-M7 may commit and cancel what it traced. Without that, its last atom is sure too. */
static struct error *detect_speculation(const struct chunk *chunk, struct source *source)
{
	struct source speculating = *source;
	struct packet_counts plain, with_speculation;

	if (source->protocol != PROTOCOL_ETM4 || source->profile != PROFILE_M ||
	    source->etm4.idr[8])
		return NULL;
	speculating.etm4.idr[8] = 1;
	TRY(framing_count_packets(chunk, source, &plain));
	TRY(framing_count_packets(chunk, &speculating, &with_speculation));
	if (with_speculation.sound > plain.sound)
		*source = speculating;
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
	const char *core = assume_core(options, source);

	for (size_t i = 0; i < options->register_count; i++)
		TRY(set_register(source, options->registers[i]));
	source_set_core(source, "");
	if (protocol == PROTOCOL_STM || protocol == PROTOCOL_ITM)
		return NULL;
	if (options->register_count)
		return notes_add(&recording->notes,
				 "assuming the %s %s for the registers not given", core,
				 protocol_name(protocol));
	return notes_add(&recording->notes,
			 "assuming the registers of the %s %s; for another unit, pass %s--register",
			 core, protocol_name(protocol),
			 options->protocol ? "" : FLAG_PROTOCOL " or ");
}

static struct error *refuse_zeros(const struct chunk *chunk)
{
	bool is_zeros;

	TRY(unwritten_is_all_zeros(chunk, &is_zeros));
	if (!is_zeros)
		return NULL;
	return error_hint(error_new("%s holds only zeros: no trace reached the sink", chunk->file),
			  "try: cstrace doctor, on the board");
}

static struct error *choose_framing(const char *name, const struct source *source,
				    struct chunk *chunk)
{
	bool found;

	for (size_t i = 0; name && i < COUNT_OF(framings); i++) {
		chunk->framing = (enum framing)i;
		if (is_typed_word(name, framings[i].name))
			return framing_align(chunk, source);
	}
	if (name)
		return error_usage(FLAG_FRAMING " takes memory, tpiu, dstream or none, not '%s'",
				   name);
	TRY(framing_detect(chunk, source, &found));
	if (found)
		return NULL;
	return error_hint(
		error_new(
			"%s is neither a perf.data file nor a dump of %s trace: it has no synchronisation packet",
			chunk->file, protocol_name(source->protocol)),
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
	unsigned silent = 0, others = 0;

	TRY(framing_count_ids(chunk, source.protocol, &counts));
	for (int id = 1; id <= TRACE_ID_LAST; id++) {
		silent += counts.bytes[id] && !counts.syncs[id];
		others += counts.syncs[id] > 0;
	}
	for (source.trace_id = 1; source.trace_id <= TRACE_ID_LAST; source.trace_id++) {
		if (!counts.bytes[source.trace_id] ||
		    (others && silent > MOST_SILENT_IDS && !counts.syncs[source.trace_id]))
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
	if (!others && silent > MOST_SILENT_IDS)
		return notes_add(&recording->notes, "no trace ID has an %s synchronisation packet",
				 protocol_name(source.protocol));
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
	struct unwritten unwritten = { 0 };

	recording->traces_kernel = true;
	if (!options->framing)
		TRY(refuse_other_formats(file));
	TRY(describe_unit(recording, options, &source));
	TRY(refuse_zeros(&chunk));
	TRY(choose_framing(options->framing, &source, &chunk));
	TRY(framing_note_start(file->name, chunk.offset, &recording->notes));
	TRY(unwritten_trim(recording, source.protocol, &chunk, &unwritten));
	TRY(unwritten_note(&unwritten, &recording->notes));
	TRY(detect_speculation(&chunk, &source));
	TRY_ALLOC(array_push(&recording->chunks, chunk));
	if (chunk.framing == FRAMING_NONE)
		return add_stream(recording, source);
	return add_framed_sources(recording, &chunk, source);
}
