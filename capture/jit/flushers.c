/* A flusher is a short function with an IC IVAU in it, as GCC's, LLVM's and V8's are. */
#include "capture/jit/flushers.h"

#include "common/file.h"

#include "elf/bounds.h"
#include "elf/functions.h"

#define IC_IVAU 0xd50b7520U
#define REGISTER_MASK 0x1fU
#define LONGEST_FLUSHER 512
#define BLOCK_WORDS (64 * KIB)
#define LOADER_HOOK "_dl_debug_state"

static struct error *add_flusher(const struct elf_file *file, uint64_t address,
				 struct notes *warnings, struct flushers *flushers)
{
	uint64_t start, end, offset;

	TRY(elf_function_bounds(file, address, &start, &end));
	if (start == address || end - start > LONGEST_FLUSHER ||
	    !elf_file_offset_of(file, start, &offset))
		return notes_add(warnings,
				 "%s flushes code in a way that cstrace cannot follow, so some of "
				 "what it generates may be missing or out of date",
				 file->name);
	if (!flushers->offsets.count || *array_last(&flushers->offsets) != offset)
		TRY_ALLOC(array_push(&flushers->offsets, offset));
	return NULL;
}

static struct error *search_section(int fd, const struct elf_file *file,
				    const struct elf_section *section, struct notes *warnings,
				    struct flushers *flushers)
{
	AUTO_FREE uint32_t *words = malloc(BLOCK_WORDS * sizeof *words);
	uint64_t all = section->header.sh_size / sizeof *words;

	TRY_ALLOC(words);
	for (uint64_t done = 0; done < all; done += BLOCK_WORDS) {
		size_t count = MIN(all - done, BLOCK_WORDS);

		TRY(file_read_at(fd, file->name, section->header.sh_offset + done * sizeof *words,
				 words, count * sizeof *words));
		for (size_t i = 0; i < count; i++)
			if (unlikely((words[i] & ~REGISTER_MASK) == IC_IVAU))
				TRY(add_flusher(file, section->address + (done + i) * sizeof *words,
						warnings, flushers));
	}
	return NULL;
}

static struct error *search(int fd, const char *path, struct notes *warnings,
			    struct flushers *flushers)
{
	AUTO_CLOSE_ELF struct elf_file file = { 0 };
	struct elf_function hook;

	TRY(elf_file_open(fd, path, &file));
	if (file.machine != EM_AARCH64)
		return NULL;
	array_for_each (section, &file.sections)
		if (section->is_code && section->header.sh_type == SHT_PROGBITS)
			TRY(search_section(fd, &file, section, warnings, flushers));
	if (strncmp(basename(path), "ld-", strlen("ld-")) != 0)
		return NULL;

	struct error *missing = elf_function_find(&file, LOADER_HOOK, &hook);

	if (!missing)
		elf_file_offset_of(&file, hook.start, &flushers->loader_offset);
	error_free(missing);
	return NULL;
}

struct error *flushers_find(int fd, const char *path, struct notes *warnings,
			    struct flushers *flushers)
{
	struct error *error = search(fd, path, warnings, flushers);

	if (!error || error->kind != ERROR_DAMAGED)
		return error;
	error_free(error);
	return NULL;
}
