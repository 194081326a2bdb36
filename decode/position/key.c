/* A file is known by its inode, size and times. */
#include "decode/position/key.h"

#include <sys/stat.h>

#include "common/map.h"
#include "decode/image/symbols.h"

static void pack_file(struct packer *key, const struct stat *status)
{
	const uint64_t fields[] = { status->st_dev,          status->st_ino,
				    status->st_size,         status->st_mtim.tv_sec,
				    status->st_mtim.tv_nsec, status->st_ctim.tv_sec,
				    status->st_ctim.tv_nsec };

	pack_bytes(key, fields, sizeof fields);
}

static void pack_options(struct packer *key, const struct index_options *options)
{
	const struct flow_filter *filter = &options->flow.filter;
	const int fields[] = { options->flow.engine,
			       options->inlines,
			       options->whole_calls,
			       filter->all_processes,
			       filter->by_pid ? filter->pid : INT32_MIN,
			       filter->by_tid ? filter->tid : INT32_MIN };

	pack_bytes(key, fields, sizeof fields);
}

static void pack_trace(struct packer *key, const struct recording *recording)
{
	struct stat status;
	int last_fd = -1;

	array_for_each (source, &recording->sources) {
		const int fields[] = { source->cpu,      source->trace_id,     (int)source->sink,
				       source->protocol, source->architecture, source->profile };

		pack_bytes(key, fields, sizeof fields);
		pack_bytes(key, &source->etm4, sizeof source->etm4);
	}
	/* A file without a name is a temporary one, made from the input. */
	array_for_each (chunk, &recording->chunks) {
		if (chunk->fd == last_fd)
			continue;
		last_fd = chunk->fd;
		pack_u32(key, chunk->framing);
		if (fstat(chunk->fd, &status) == 0 && status.st_nlink)
			pack_file(key, &status);
	}
	pack_u64(key, recording->trace_bytes);
}

bool key_of_input(const struct recording *recording, struct code *code,
		  const struct index_options *options, struct packer *key)
{
	const struct code_tables tables = code_tables(code);
	struct stat program, input;
	uint64_t layout = 0;

	if (stat("/proc/self/exe", &program) != 0 ||
	    strcmp(recording->path, "standard input") == 0 || stat(recording->path, &input) != 0 ||
	    S_ISFIFO(input.st_mode))
		return false;
	pack_string(key, CSTRACE_VERSION);
	pack_file(key, &program);
	pack_file(key, &input);
	pack_options(key, options);
	pack_trace(key, recording);
	for (size_t i = 0; i < tables.mapping_count; i++) {
		const struct mapping *mapping = tables.mappings[i];

		layout = mix(mix(layout, mapping->start), mapping->end);
		layout =
			mix(layout, map_key(mapping->region->index, mapping->region->image->index));
	}
	pack_u64(key, layout);
	pack_u64(key, tables.image_count);
	return !key->failed;
}

static struct error *fingerprint(struct code *code, struct image *image, bool inlines,
				 uint64_t *result)
{
	struct stat status = { 0 };
	uint64_t symbols = 0;

	TRY(image_load(code, image));
	*result = image->state;
	if (image->state != IMAGE_FOUND)
		return NULL;
	TRY(image_hash_symbols(code, image, &symbols));
	stat(image->found_at, &status);
	*result = mix(mix(mix(symbols, status.st_ino), status.st_ctim.tv_sec),
		      status.st_ctim.tv_nsec);
	*result = mix(*result, inlines && image_has_lines(code, image));
	return NULL;
}

struct error *archive_code(struct code *code, bool inlines, struct archive archive, bool *is_same)
{
	const struct code_tables tables = code_tables(code);

	*is_same = true;
	for (size_t i = 0; i < tables.image_count && *is_same; i++) {
		uint64_t found;

		if (!archive_number(archive, image_is_loaded(tables.images[i])))
			continue;
		TRY(fingerprint(code, tables.images[i], inlines, &found));
		*is_same = archive_number(archive, found) == found;
	}
	for (size_t i = 0; i < tables.mapping_count && archive.in; i++)
		if (image_is_loaded(tables.mappings[i]->region->image))
			TRY(mapping_load(code, tables.mappings[i]));
	return NULL;
}
