/* Finds debug files where GDB would, on this machine, under --symfs, and last on servers. */
#include "decode/image/files/debug_file.h"

#include <lzma.h>
#include <zlib.h>

#include "common/reader.h"
#include "decode/image/files/paths.h"
#include "decode/image/state.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_MINI_DEBUG_SIZE (256 * MIB)

/* What tells the right file: its build ID, or if there is none, the checksum of its content. */
struct wanted {
	struct build_id build_id;
	uint32_t crc;
};

bool binary_has_dwarf(const struct binary *binary)
{
	const struct elf_section *section =
		elf_file_section(&binary->elf, ".debug_line")
			?: elf_file_section(&binary->elf, ".zdebug_line");

	return section && section->header.sh_type != SHT_NOBITS;
}

/* 2 for a file that has all that is wanted. */
static int worth(const struct binary *binary)
{
	if (!binary)
		return 0;
	if (binary_has_dwarf(binary) || elf_file_section(&binary->elf, ".debug_str"))
		return 2;
	return elf_symbol_table_of_type(&binary->elf, SHT_SYMTAB).count != 0;
}

static bool is_better(const struct binary *binary, const struct wanted *wanted,
		      const struct binary *best)
{
	if (!binary_is_elf(binary) || worth(binary) <= worth(best))
		return false;
	if (wanted->build_id.size)
		return build_id_equal(&wanted->build_id, &binary->elf.build_id);
	return crc32_z(0, binary->bytes, binary->size) == wanted->crc;
}

static struct error *try_each(struct code *code, const struct candidates *paths,
			      const struct wanted *wanted, const struct binary **best)
{
	array_for_each (path, paths) {
		AUTO_BINARY struct binary *binary = NULL;

		TRY(only_if_out_of_memory(binary_open(*path, &binary)));
		if (is_better(binary, wanted, *best))
			TRY_ALLOC(*best = code_keep_binary(code, &binary));
	}
	return NULL;
}

/* `named` are tried first, since a search by build ID may have to read all of --symfs. */
static struct error *choose(struct code *code, const struct candidates *named,
			    const struct wanted *wanted, const struct binary **best)
{
	AUTO_CANDIDATES struct candidates by_id = { 0 }, fetched = { 0 };

	*best = NULL;
	array_for_each (given, &code->given.files)
		if (wanted->build_id.size && is_better(given->binary, wanted, *best))
			*best = given->binary;
	TRY(try_each(code, named, wanted, best));
	if (*best && binary_has_dwarf(*best))
		return NULL;
	TRY(search_by_build_id(&code->search, &wanted->build_id, &by_id));
	TRY(try_each(code, &by_id, wanted, best));
	if (worth(*best) < 2)
		TRY(search_servers(&code->search, FETCH_DEBUG_FILE, &wanted->build_id, &code->notes,
				   &fetched));
	return try_each(code, &fetched, wanted, best);
}

/* Where `link` may be, for a binary at `path` under `root`. */
static struct error *add_linked(struct candidates *paths, const char *root, const char *path,
				const char *link)
{
	int folder = (int)(path_base(path) - path);

	TRY(candidates_add(paths, "%s%.*s%s", root, folder, path, link));
	TRY(candidates_add(paths, "%s%.*s.debug/%s", root, folder, path, link));
	return candidates_add(paths, "%s" DEBUG_FOLDER "%.*s%s", root, folder, path, link);
}

static struct error *seek_debug_file(struct code *code, struct image_entry *image)
{
	struct reader reader = elf_file_section_reader(&image->binary->elf, ".gnu_debuglink");
	const char *link = read_string(&reader), *symfs = code->search.symfs;
	struct wanted wanted = { image->binary->elf.build_id, 0 };
	AUTO_CANDIDATES struct candidates paths = { 0 };

	read_bytes(&reader, -reader.offset % sizeof(uint32_t));
	wanted.crc = read_u32(&reader);
	if (!reader.overrun && *link && !strchr(link, '/')) {
		if (!image->stored)
			TRY(add_linked(&paths, "", image->binary->name, link));
		if (symfs && path_stays_inside(image->key.name))
			TRY(add_linked(&paths, symfs, image->key.name, link));
		if (image->key.name[0] == '/')
			TRY(add_linked(&paths, "", image->key.name, link));
	}
	/* What the recording holds may have been stripped on its way to the board. */
	if (image->stored && wanted.build_id.size && image->key.name[0] == '/')
		TRY(candidates_add(&paths, "%s", image->key.name));
	return choose(code, &paths, &wanted, &image->debug_file);
}

struct error *debug_file_of(struct code *code, struct image_entry *image,
			    const struct binary **file)
{
	if (!image->sought_debug_file)
		TRY(seek_debug_file(code, image));
	image->sought_debug_file = true;
	*file = image->debug_file;
	return NULL;
}

struct error *shared_debug_file_of(struct code *code, const struct binary *binary,
				   const struct binary **file)
{
	struct reader reader = elf_file_section_reader(&binary->elf, ".gnu_debugaltlink");
	const char *link = read_string(&reader);
	struct wanted wanted = { build_id_of(reader.next, reader_left(&reader)), 0 };
	AUTO_CANDIDATES struct candidates paths = { 0 };
	int folder = *link == '/' ? 0 : (int)(path_base(binary->name) - binary->name);

	*file = NULL;
	if (reader.overrun || !wanted.build_id.size)
		return NULL;
	TRY(candidates_add(&paths, "%.*s%s", folder, binary->name, link));
	return choose(code, &paths, &wanted, file);
}

struct error *mini_debug_file_of(struct code *code, const struct binary *binary,
				 const struct binary **file)
{
	struct reader packed = elf_file_section_reader(&binary->elf, ".gnu_debugdata");
	CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	AUTO_FREE uint8_t *bytes = NULL;
	AUTO_BINARY struct binary *unpacked = NULL;
	size_t capacity = 0;

	*file = NULL;
	if (!reader_left(&packed))
		return NULL;

	lzma_ret status = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_SIZE, 0);

	stream.next_in = packed.next;
	stream.avail_in = reader_left(&packed);
	while (status == LZMA_OK && stream.total_out < MAX_MINI_DEBUG_SIZE) {
		if (stream.total_out == capacity)
			TRY_ALLOC(array_grow(&bytes, &capacity, capacity + 64 * KIB, 1));
		stream.next_out = bytes + stream.total_out;
		stream.avail_out = capacity - stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	if (status != LZMA_STREAM_END)
		return NULL;
	TRY(binary_adopt(TAKE(bytes), stream.total_out, binary->name, &unpacked));
	TRY_ALLOC(*file = code_keep_binary(code, &unpacked));
	return NULL;
}
