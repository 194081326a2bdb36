/* Finds the parts of a perf.data file, pipe or directory, also of one that was never finished. */
#include <gelf.h>
#include <inttypes.h>

#include "common/file.h"
#include "common/units.h"
#include "decode/input/limits.h"
#include "decode/input/perf/perf.h"

#define KCORE_FOLDER "kcore_dir"
#define FEATURE_BITS (64 * PERF_FILE_FEATURE_WORDS)

struct section {
	uint64_t offset, size;
};

struct header {
	uint64_t size, attribute_size;
	struct section attributes, data;
	uint64_t features[PERF_FILE_FEATURE_WORDS];
};

static struct section read_section(struct reader *reader)
{
	uint64_t offset = read_u64(reader);

	return (struct section){ offset, read_u64(reader) };
}

static bool is_inside(const struct input_file *file, struct section section)
{
	return section.offset <= file->size && section.size <= file->size - section.offset;
}

/* The caller frees `*bytes`, which `reader` reads. */
static struct error *load_section(const struct input_file *file, struct section section,
				  const char *what, uint8_t **bytes, struct reader *reader)
{
	if (!is_inside(file, section))
		return error_damaged("%s, offset %#" PRIx64 ": the file ends before %s", file->name,
				     MIN(section.offset, file->size), what);
	if (section.size > MAX_SECTION_SIZE)
		return error_new("%s: the size of %s is above the limit of %s", file->name, what,
				 format_size(MAX_SECTION_SIZE).text);
	TRY_ALLOC(*bytes = calloc(section.size + 1, 1));
	*reader = reader_of(*bytes, section.size, file->name, section.offset);
	return file_read_at(file->fd, file->name, section.offset, *bytes, section.size);
}

static struct error *read_header(const struct input_file *file, struct header *header)
{
	uint8_t bytes[PERF_FILE_HEADER_SIZE] = { 0 };
	size_t size = MIN(file->size, sizeof bytes);
	struct reader reader = reader_of(bytes, size, file->name, 0);

	TRY(file_read_at(file->fd, file->name, 0, bytes, size));
	if (size < PERF_FILE_MAGIC_SIZE ||
	    memcmp(bytes, PERF_FILE_MAGIC, PERF_FILE_MAGIC_SIZE) != 0)
		return error_new("%s is not a perf.data file", file->name);
	read_bytes(&reader, PERF_FILE_MAGIC_SIZE);
	header->size = read_u64(&reader);
	if (header->size == PERF_PIPE_HEADER_SIZE)
		return NULL;
	header->attribute_size = read_u64(&reader);
	header->attributes = read_section(&reader);
	header->data = read_section(&reader);
	read_section(&reader);
	for (size_t i = 0; i < PERF_FILE_FEATURE_WORDS; i++)
		header->features[i] = read_u64(&reader);
	return reader_check(&reader, "the perf.data header");
}

static struct error *read_attribute(struct perf *perf, struct reader entry, uint64_t *id_bytes)
{
	struct reader attribute = read_part(&entry, reader_left(&entry) - PERF_SECTION_SIZE);
	struct reader ids = reader_of(NULL, 0, perf->file.name, 0);
	struct section section = read_section(&entry);
	AUTO_FREE uint8_t *bytes = NULL;

	/* Lists do not overlap, so together they fit the file. */
	if (section.size <= perf->file.size - *id_bytes) {
		*id_bytes += section.size;
		TRY(perf_tolerate(perf, load_section(&perf->file, section, "an event's sample IDs",
						     &bytes, &ids)));
	}
	return perf_add_event(perf, attribute, ids);
}

static struct error *read_attributes(struct perf *perf, const struct header *header)
{
	AUTO_FREE uint8_t *bytes = NULL;
	struct reader table = { 0 };
	uint64_t id_bytes = 0;

	if (header->attribute_size < PERF_ATTR_SIZE_VER0 + PERF_SECTION_SIZE ||
	    header->attribute_size > header->attributes.size ||
	    !is_inside(&perf->file, header->attributes))
		return perf_damage(perf, &perf->file,
				   MIN(header->attributes.offset, perf->file.size),
				   "the list of events is missing or corrupt");
	TRY(load_section(&perf->file, header->attributes, "the list of events", &bytes, &table));
	while (reader_left(&table) >= header->attribute_size)
		TRY(read_attribute(perf, read_part(&table, header->attribute_size), &id_bytes));
	return NULL;
}

static struct error *read_feature(struct perf *perf, unsigned feature, struct section section)
{
	AUTO_FREE uint8_t *bytes = NULL;
	struct reader body = { 0 };

	TRY(load_section(&perf->file, section, "a feature section", &bytes, &body));
	return perf_take_feature(perf, feature, body);
}

/* Where the features are, by bit. `end` is 0 unless the table and all that it lists are there. */
struct feature_table {
	struct section sections[FEATURE_BITS];
	unsigned count;
	uint64_t end;
};

static struct error *read_feature_table(const struct input_file *file, const struct header *header,
					struct feature_table *features)
{
	uint8_t bytes[FEATURE_BITS * PERF_SECTION_SIZE] = { 0 };
	uint64_t start = header->data.offset + header->data.size;

	for (size_t i = 0; i < PERF_FILE_FEATURE_WORDS; i++)
		features->count += __builtin_popcountll(header->features[i]);
	if (!header->data.size || !is_inside(file, header->data))
		return NULL;
	size_t size = MIN(sizeof bytes, file->size - start);
	struct reader table = reader_of(bytes, size, file->name, start);
	bool whole = true;
	uint64_t end = start;

	TRY(file_read_at(file->fd, file->name, start, bytes, size));
	for (unsigned bit = 0; bit < FEATURE_BITS; bit++) {
		if (!(header->features[bit / 64] >> bit % 64 & 1))
			continue;
		struct section section = read_section(&table);

		if (table.overrun || !is_inside(file, section)) {
			whole = false;
			continue;
		}
		features->sections[bit] = section;
		end = MAX(end, MAX(table.offset, section.offset + section.size));
	}
	features->end = whole ? end : 0;
	return NULL;
}

static struct error *read_features(struct perf *perf, const struct feature_table *features)
{
	for (unsigned bit = 0; bit < FEATURE_BITS; bit++)
		if (features->sections[bit].size && perf_wants_feature(bit))
			TRY(perf_tolerate(perf, read_feature(perf, bit, features->sections[bit])));
	return NULL;
}

/* Opens FILE.part if it is there and is a trailer; else leaves the descriptor at -1. */
static struct error *open_part(struct perf *perf, struct input_file *part)
{
	const char *path = storage_format(perf->storage, "%s" TRAILER_PART_SUFFIX, perf->file.name);

	TRY_ALLOC(path);
	if (perf->stream_part)
		*part = *perf->stream_part;
	else if (access(path, F_OK) == 0)
		TRY(storage_open(perf->storage, path, part));
	if (!perf_is_trailer(part, 0))
		part->fd = -1;
	return NULL;
}

/* Where the trailer is. `start` is 0 if the file has none; `end` is the file's if it is cut. */
struct trailer_place {
	uint64_t start, end;
};

static struct trailer_place find_trailer(const struct input_file *file, uint64_t features_end)
{
	struct trailer_place place = { roundup(features_end, TRAILER_ALIGN), file->size };

	if (perf_find_trailer(file, &place.start, &place.end) || perf_is_trailer(file, place.start))
		return place;
	place.start = perf_is_trailer(file, features_end) ? features_end : 0;
	return place;
}

static struct error *read_data(struct perf *perf, const struct header *header, bool is_size_sure,
			       struct trailer_place trailer)
{
	const struct input_file *file = &perf->file;
	uint64_t end = header->data.offset + MIN(header->data.size, file->size);
	uint64_t limit = trailer.start ?: file->size;
	struct record_span span = { header->data.offset, limit, !trailer.start, 0 };

	if (end <= limit && is_size_sure)
		span = (struct record_span){ .start = span.start, .end = end };
	else if (end <= limit && header->data.size)
		span.checked_end = end;
	return perf_read_records(perf, file, span);
}

/* NULL if the file has all its parts. */
static const char *describe_ending(const struct perf *perf, const struct header *header,
				   const struct feature_table *features,
				   struct trailer_place trailer, bool has_part)
{
	bool has_footer = trailer.end < perf->file.size;

	if (perf->stream_part)
		return "the stream is cut: what came before is decoded, and the rest is missing";
	if (has_part)
		return "the recorder never finished the file; its .part file is used, and the last trace is missing";
	if (!has_footer && (!header->data.size || !features->count))
		return "the recorder never finished the file; the last trace and all build IDs are missing, and no .part file has the code";
	if (!features->end)
		return "the file is cut short or corrupt; what follows the trace, such as build IDs and code, may be missing";
	if (trailer.start && !has_footer)
		return "the file is cut short; code and records of losses may be missing";
	return NULL;
}

static struct error *read_sections(struct perf *perf, const struct header *header)
{
	const struct input_file *file = &perf->file;
	struct feature_table features = { 0 };
	struct input_file part = { .fd = -1 };

	if (header->data.offset < PERF_FILE_HEADER_SIZE || header->data.offset > file->size)
		return error_damaged(
			"%s, offset %#" PRIx64
			": the file ends, or its header is corrupt, before the first record",
			file->name, MIN(header->data.offset, file->size));
	TRY(read_attributes(perf, header));
	TRY(read_feature_table(file, header, &features));
	struct trailer_place trailer = find_trailer(file, features.end);
	bool has_features = features.end && features.count;

	/* Beside a finished file, a .part file is a leftover. */
	if (trailer.end == file->size && (trailer.start || !has_features))
		TRY(open_part(perf, &part));
	perf->is_unfinished =
		part.fd >= 0 || perf->stream_part || (!trailer.start && !features.count);
	struct section first = features.sections[SIMPLEPERF_FEATURE_FIRST_RECORDS];

	TRY(perf_read_records(
		perf, file,
		(struct record_span){ .start = first.offset, .end = first.offset + first.size }));
	/* A recorder that was killed may have written records after the size that it last wrote. */
	TRY(read_data(perf, header, has_features, trailer));
	if (part.fd >= 0)
		TRY(perf_read_trailer(perf, &part, 0, part.size));
	else if (trailer.start)
		TRY(perf_read_trailer(perf, file, trailer.start, trailer.end));
	const char *ending = describe_ending(perf, header, &features, trailer, part.fd >= 0);

	if (ending)
		TRY(perf_cut(perf, file, file->size, ending));
	return read_features(perf, &features);
}

/* With --threads, each of perf's threads writes its records to a file of its own. */
static struct error *read_data_files(struct perf *perf, const char *folder)
{
	for (int i = 0;; i++) {
		const char *path =
			storage_format(perf->storage, "%s/" PERF_DIRECTORY_HEADER ".%d", folder, i);
		struct input_file file;

		TRY_ALLOC(path);
		if (access(path, F_OK))
			return NULL;
		if (i == MAX_DATA_FILES)
			return error_new("%s has more data files than the limit of %d", folder, i);
		TRY(storage_open(perf->storage, path, &file));
		TRY(perf_read_records(perf, &file, (struct record_span){ 0, file.size, true, 0 }));
	}
}

static void end_elf(Elf **elf)
{
	elf_end(*elf);
}

static struct error *read_segments(struct perf *perf, const struct input_file *file)
{
	elf_version(EV_CURRENT);
	CLEANUP(end_elf) Elf *elf = elf_begin(file->fd, ELF_C_READ, NULL);
	size_t count;

	if (!elf || elf_getphdrnum(elf, &count) || count > MAX_KERNEL_SEGMENTS)
		return error_damaged("%s is not a copy of /proc/kcore, and is not used",
				     file->name);
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr segment;

		if (!gelf_getphdr(elf, (int)i, &segment) || segment.p_type != PT_LOAD)
			continue;
		uint64_t offset = MIN(segment.p_offset, file->size);
		struct stored_code code = { .kind = CODE_KERNEL_TEXT,
					    .name = "[kernel]",
					    .fd = file->fd,
					    .offset = offset,
					    .size = MIN(segment.p_filesz, file->size - offset),
					    .address = segment.p_vaddr,
					    .source = UNKNOWN_ID };

		if (code.size < segment.p_filesz)
			TRY(notes_add(&perf->recording->notes,
				      "%s is cut short: some kernel text is missing", file->name));
		if (code.size)
			TRY_ALLOC(array_push(&perf->recording->code, code));
	}
	return NULL;
}

/* Leaves `file` alone if there is none. */
static struct error *open_copy(struct perf *perf, const char *folder, const char *name,
			       struct input_file *file)
{
	const char *path = storage_format(perf->storage, "%s/" KCORE_FOLDER "/%s", folder, name);

	TRY_ALLOC(path);
	return access(path, F_OK) ? NULL : storage_open(perf->storage, path, file);
}

/* `perf record --kcore` keeps a copy of the running kernel: its text and its symbols. */
static struct error *read_kcore(struct perf *perf, const char *folder)
{
	struct input_file text = { 0 }, symbols = { 0 };

	TRY(open_copy(perf, folder, "kcore", &text));
	TRY(open_copy(perf, folder, "kallsyms", &symbols));
	if (text.name)
		TRY(perf_tolerate(perf, read_segments(perf, &text)));
	if (!symbols.size)
		return NULL;
	return storage_load(perf->storage, &symbols, 0, symbols.size,
			    &perf->recording->kernel_symbols);
}

struct error *perf_read_parts(struct perf *perf, const char *folder)
{
	const struct input_file *file = &perf->file;
	struct header header = { 0 };

	TRY(read_header(file, &header));
	if (header.size == PERF_PIPE_HEADER_SIZE)
		TRY(perf_read_records(perf, file,
				      (struct record_span){ header.size, file->size, true, 0 }));
	else
		TRY(read_sections(perf, &header));
	if (folder) {
		TRY(read_data_files(perf, folder));
		TRY(read_kcore(perf, folder));
	}
	return NULL;
}
