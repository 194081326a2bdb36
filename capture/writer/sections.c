/* Laying out the header and the feature sections. */
#include "capture/writer/sections.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

#define MOST_FEATURES 16

struct section {
	uint64_t offset, size;
};

struct file_event {
	const char *name;
	const struct perf_event_attr *attr;
};

static size_t event_count(const struct writer_setup *setup)
{
	return 1 + setup->events->count;
}

/* The event whose sample ID is `index` + EVENT_ID_TRACE. */
static struct file_event event_at(const struct writer_setup *setup, size_t index)
{
	if (index == 0)
		return (struct file_event){ setup->trace->attr.exclude_kernel ? "cs_etm//u"
									      : "cs_etm//",
					    &setup->trace->attr };
	const struct side_event *event = &setup->events->items[index - 1];

	return (struct file_event){ event->name, &event->attr };
}

static void pack_section(struct packer *out, uint64_t offset, uint64_t size)
{
	pack_u64(out, offset);
	pack_u64(out, size);
}

void pack_file_header(struct packer *out, const struct writer_setup *setup)
{
	size_t count = event_count(setup), entry_size = EVENT_ATTR_SIZE + PERF_SECTION_SIZE;
	uint64_t ids = PERF_FILE_HEADER_SIZE, attrs = ids + count * sizeof(uint64_t);

	pack_bytes(out, PERF_FILE_MAGIC, PERF_FILE_MAGIC_SIZE);
	pack_u64(out, PERF_FILE_HEADER_SIZE);
	pack_u64(out, entry_size);
	pack_section(out, attrs, count * entry_size);
	pack_section(out, attrs + count * entry_size, 0);
	pack_section(out, 0, 0);
	pack_zeros(out, PERF_FILE_FEATURE_WORDS * sizeof(uint64_t));
	for (size_t i = 0; i < count; i++)
		pack_u64(out, EVENT_ID_TRACE + i);
	for (size_t i = 0; i < count; i++) {
		pack_bytes(out, event_at(setup, i).attr, EVENT_ATTR_SIZE);
		pack_section(out, ids + i * sizeof(uint64_t), sizeof(uint64_t));
	}
}

static size_t padded_size(const char *text)
{
	return roundup(strlen(text) + 1, PERF_STRING_ALIGN);
}

static void pack_padded(struct packer *out, const char *text)
{
	pack_bytes(out, text, strlen(text));
	pack_zeros(out, padded_size(text) - strlen(text));
}

static void pack_sized_string(struct packer *out, const char *text)
{
	pack_u32(out, padded_size(text));
	pack_padded(out, text);
}

void pack_build_id_entry(struct packer *out, const char *path, const struct build_id *id,
			 bool in_kernel)
{
	pack_u32(out, 0);
	pack_u16(out, (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
			      PERF_BUILD_ID_MISC_HAS_SIZE);
	pack_u16(out, PERF_RECORD_HEADER_SIZE + sizeof(uint32_t) + PERF_BUILD_ID_FIELD_SIZE +
			      padded_size(path));
	pack_u32(out, UNKNOWN_ID);
	pack_bytes(out, id->bytes, BUILD_ID_SIZE);
	pack_u32(out, id->size);
	pack_padded(out, path);
}

static void pack_command_line(struct packer *out, char *const *words)
{
	size_t count = 0;

	while (words && words[count])
		count++;
	pack_u32(out, count + 1);
	pack_sized_string(out, "cstrace");
	for (size_t i = 0; i < count; i++)
		pack_sized_string(out, words[i]);
}

static void pack_event_names(struct packer *out, const struct writer_setup *setup)
{
	pack_u32(out, event_count(setup));
	pack_u32(out, EVENT_ATTR_SIZE);
	for (size_t i = 0; i < event_count(setup); i++) {
		pack_bytes(out, event_at(setup, i).attr, EVENT_ATTR_SIZE);
		pack_u32(out, 1);
		pack_sized_string(out, event_at(setup, i).name);
		pack_u64(out, EVENT_ID_TRACE + i);
	}
}

/* The sections that are built in memory, which is all but the index's entries. */
struct features {
	struct packer body;
	size_t starts[MOST_FEATURES], count;
	uint64_t bits;
};

/* Sections must be begun in the order of their bits. */
static struct packer *begin(struct features *features, enum perf_feature feature)
{
	features->starts[features->count++] = features->body.size;
	features->bits |= 1ULL << feature;
	return &features->body;
}

static void pack_machine(struct features *features)
{
	struct utsname machine = { 0 };

	uname(&machine);
	pack_sized_string(begin(features, PERF_FEATURE_HOSTNAME), machine.nodename);
	pack_sized_string(begin(features, PERF_FEATURE_OSRELEASE), machine.release);
	pack_sized_string(begin(features, PERF_FEATURE_VERSION), "cstrace " CSTRACE_VERSION);
	pack_sized_string(begin(features, PERF_FEATURE_ARCH), machine.machine);
	pack_u32(begin(features, PERF_FEATURE_NRCPUS), get_nprocs_conf());
	pack_u32(&features->body, get_nprocs());
}

static void pack_features(struct features *features, const struct writer_setup *setup,
			  const struct packer *build_ids, uint64_t chunk_count)
{
	const struct packer *formats = &setup->events->tracing_data;

	if (formats->size)
		pack_bytes(begin(features, PERF_FEATURE_TRACING_DATA), formats->bytes,
			   formats->size);
	if (build_ids->size)
		pack_bytes(begin(features, PERF_FEATURE_BUILD_ID), build_ids->bytes,
			   build_ids->size);
	pack_machine(features);
	pack_command_line(begin(features, PERF_FEATURE_CMDLINE), setup->command_line);
	pack_event_names(begin(features, PERF_FEATURE_EVENT_DESC), setup);
	pack_u32(begin(features, PERF_FEATURE_PMU_MAPPINGS), 1);
	pack_u32(&features->body, setup->trace->attr.type);
	pack_sized_string(&features->body, "cs_etm");
	pack_u64(begin(features, PERF_FEATURE_AUXTRACE), chunk_count);
}

struct error *write_features(const struct writer_setup *setup, const struct packer *build_ids,
			     struct chunk_chain chunks, uint64_t *offset, uint64_t *feature_bits)
{
	struct features features = { 0 };

	pack_features(&features, setup, build_ids, chunks.count);
	AUTO_PACKER struct packer body = features.body;
	struct section table[MOST_FEATURES];
	uint64_t start = *offset + features.count * sizeof *table;
	uint64_t size = body.size + chunks.count * PERF_SECTION_SIZE;

	TRY(packer_check(build_ids));
	TRY(packer_check(&body));
	for (size_t i = 0; i < features.count; i++) {
		uint64_t end = i + 1 < features.count ? features.starts[i + 1] : size;

		table[i] = (struct section){ start + features.starts[i], end - features.starts[i] };
	}
	TRY(write_at(setup->file, *offset, table, features.count * sizeof *table));
	TRY(write_at(setup->file, start, body.bytes, body.size));
	TRY(index_chunks_at(setup->file, start + body.size, chunks));
	*offset = start + size;
	*feature_bits = features.bits;
	return NULL;
}
