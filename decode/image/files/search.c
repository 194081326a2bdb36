/* Indexes the recording's files and --symfs, and knows the layout of build-ID folders. */
#include "decode/image/files/search.h"

#include <fts.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/advice.h"
#include "common/map.h"
#include "common/partition.h"
#include "decode/image/files/binary.h"
#include "decode/image/files/paths.h"

struct error *candidates_take(struct candidates *candidates, char *path)
{
	if (path && array_push(candidates, path))
		return NULL;
	free(path);
	return error_no_memory();
}

void candidates_free(struct candidates *candidates)
{
	array_for_each (path, candidates)
		free(*path);
	array_free(candidates);
}

static int compare_stored_ids(const void *first, const void *second)
{
	const struct stored_code *const *a = first, *const *b = second;

	return memcmp((*a)->build_id.bytes, (*b)->build_id.bytes, BUILD_ID_SIZE);
}

static int compare_stored_files(const void *first, const void *second)
{
	const struct stored_code *a = *(const struct stored_code *const *)first;
	const struct stored_code *b = *(const struct stored_code *const *)second;
	int a_length = path_length(a->name), b_length = path_length(b->name);

	if (a->inode != b->inode)
		return COMPARE(a->inode, b->inode);
	if (a->major != b->major || a->minor != b->minor)
		return COMPARE(map_key(a->major, a->minor), map_key(b->major, b->minor));
	return COMPARE(a_length, b_length) ?: memcmp(a->name, b->name, a_length);
}

static struct error *index_recording(struct search *search, const struct recording *recording)
{
	array_for_each (stored, &recording->code) {
		if (stored->kind != CODE_FILE || stored->fd < 0)
			continue;
		TRY_ALLOC(array_push(&search->stored_by_path, stored));
		if (stored->build_id.size)
			TRY_ALLOC(array_push(&search->stored_by_id, stored));
	}
	array_sort(&search->stored_by_id, compare_stored_ids);
	array_sort(&search->stored_by_path, compare_stored_files);
	return NULL;
}

const struct stored_code *search_stored_file(const struct search *search,
					     const struct mapping_record *record)
{
	const struct stored_code wanted = { .name = record->path,
					    .build_id = record->build_id,
					    .major = record->major,
					    .minor = record->minor,
					    .inode = record->inode };
	const struct stored_code *key = &wanted, **found = NULL;

	if (record->build_id.size && search->stored_by_id.count)
		found = bsearch(&key, search->stored_by_id.items, search->stored_by_id.count,
				sizeof key, compare_stored_ids);
	if (!found && search->stored_by_path.count)
		found = bsearch(&key, search->stored_by_path.items, search->stored_by_path.count,
				sizeof key, compare_stored_files);
	return found ? *found : NULL;
}

static struct error *open_symfs(struct search *search, const char *symfs)
{
	struct stat status;
	size_t length = strlen(symfs);

	if (stat(symfs, &status))
		return error_errno("cannot open " FLAG_SYMFS " %s", symfs);
	if (!S_ISDIR(status.st_mode))
		return error_hint(error_new(FLAG_SYMFS " %s is not a folder", symfs),
				  ADVICE_ONE_FILE, symfs);
	while (length && symfs[length - 1] == '/')
		length--;
	TRY_ALLOC(search->symfs = strndup(symfs, length));
	return NULL;
}

struct error *search_open(struct search *search, const struct recording *recording,
			  const char *symfs)
{
	const char *cache = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");

	if (symfs)
		TRY(open_symfs(search, symfs));
	if (cache || home)
		TRY_ALLOC(search->cache = cache ? strdup(cache) : text_format("%s/.debug", home));
	return index_recording(search, recording);
}

void search_free(struct search *search)
{
	free(search->symfs);
	free(search->cache);
	debuginfod_close(search->debuginfod);
	array_free(&search->stored_by_id);
	array_free(&search->stored_by_path);
	array_for_each (file, &search->index)
		free(file->path);
	array_free(&search->index);
}

static struct error *index_file(struct search *search, const char *path)
{
	AUTO_CLOSE int fd = open_regular_file(path);
	AUTO_CLOSE_ELF struct elf_file elf = { 0 };
	char magic[SELFMAG];

	if (fd < 0 || pread(fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return NULL;
	TRY(only_if_out_of_memory(elf_file_open(fd, path, &elf)));
	if (!elf.build_id.size)
		return NULL;

	AUTO_FREE char *copy = strdup(path);

	TRY_ALLOC(copy && array_push(&search->index, (struct indexed_file){ elf.build_id, copy }));
	copy = NULL;
	return NULL;
}

/* A board's root, mounted here, has these; reading their files can block or have effects. */
static bool is_kernel_folder(const char *path)
{
	struct statfs status;

	return statfs(path, &status) == 0 &&
	       (status.f_type == PROC_SUPER_MAGIC || status.f_type == SYSFS_MAGIC);
}

static int compare_indexed(const void *first, const void *second)
{
	const struct indexed_file *a = first, *b = second;

	return memcmp(a->build_id.bytes, b->build_id.bytes, BUILD_ID_SIZE)
		       ?: strcmp(a->path, b->path);
}

static struct error *index_symfs(struct search *search)
{
	char *roots[] = { *search->symfs ? search->symfs : "/", NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	struct error *error = NULL;

	if (!walk)
		return error_errno("cannot read " FLAG_SYMFS " %s", roots[0]);
	for (FTSENT *entry; !error && (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_D && is_kernel_folder(entry->fts_path))
			fts_set(walk, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			error = index_file(search, entry->fts_path);
	}
	fts_close(walk);
	array_sort(&search->index, compare_indexed);
	search->indexed = true;
	return error;
}

static struct error *add_indexed(const struct search *search, const struct build_id *id,
				 struct candidates *candidates)
{
	const struct indexed_file *files = search->index.items;
	size_t first =
		PARTITION_POINT(i, search->index.count,
				memcmp(files[i].build_id.bytes, id->bytes, BUILD_ID_SIZE) < 0);

	for (size_t i = first; i < search->index.count && build_id_equal(&files[i].build_id, id);
	     i++)
		TRY(candidates_add(candidates, "%s", files[i].path));
	return NULL;
}

static struct error *add_build_id_folders(const struct search *search, const struct build_id *id,
					  struct candidates *candidates)
{
	/* In old caches the entry is the file itself. */
	static const char *const cached[] = { "/elf", "/vdso", "/debug", "" };
	struct build_id_text name = build_id_format(id);

	for (size_t i = 0; search->cache && i < COUNT_OF(cached); i++)
		TRY(candidates_add(candidates, "%s/.build-id/%.2s/%s%s", search->cache, name.text,
				   name.text + 2, cached[i]));
	return candidates_add(candidates, "/usr/lib/debug/.build-id/%.2s/%s.debug", name.text,
			      name.text + 2);
}

struct error *search_by_build_id(struct search *search, const struct build_id *id,
				 struct candidates *candidates)
{
	static const uint8_t usual_sizes[] = { 8, 16, BUILD_ID_SIZE };

	if (!id->size)
		return NULL;
	if (search->symfs && !search->indexed)
		TRY(index_symfs(search));
	TRY(add_indexed(search, id, candidates));
	TRY(add_build_id_folders(search, id, candidates));
	/* A folder may be named with the padding that recorders add, or without. */
	for (size_t i = 0; i < COUNT_OF(usual_sizes); i++) {
		struct build_id resized = build_id_of(id->bytes, usual_sizes[i]);

		if (resized.size != id->size && build_id_equal(&resized, id))
			TRY(add_build_id_folders(search, &resized, candidates));
	}
	return NULL;
}

struct error *search_servers(struct search *search, enum fetched_kind kind,
			     const struct build_id *id, struct notes *notes,
			     struct candidates *candidates)
{
	char *path = NULL;

	if (search->debuginfod)
		TRY(debuginfod_fetch(search->debuginfod, kind, id, notes, &path));
	return path ? candidates_take(candidates, path) : NULL;
}
