/*
 * The code of a recording: which bytes each thread had at each address, over time.
 *
 *   space -> mapping -> region -> image
 *
 * Files are found and read on first use. Everything here is safe to call from several threads,
 * gives the same answer in whatever order it is called, and lives until code_close().
 */
#pragma once

#include "decode/input/recording.h"

struct code;
struct space; /* what one process (or core) could execute for a stretch of time */

enum image_state {
	IMAGE_FOUND,
	IMAGE_MISSING,
	IMAGE_WRONG, /* only a file with another build ID was found; it is not used */
};

/* One binary, the kernel, a module or a memory dump. */
struct image {
	uint32_t index;           /* dense, and the same in every run */
	const char *name;         /* as recorded: "/usr/lib/libc.so.6", "[vdso]", "[kernel]" */
	struct build_id build_id; /* as recorded */
	bool is_kernel;           /* or a module */
	bool is_generated;        /* by a JIT compiler; a process may have many, of one name */
	/* The rest is valid after image_load() or mapping_load(). */
	enum image_state state;
	const char *found_at; /* a path, or "the recording"; for IMAGE_WRONG, the refused file */
	const char *problem;  /* unless found: "/lib/x.so (build ID 0c9a20bf) not found" */
	const char *fix;      /* unless found: "pass --symfs" */
	bool verified;        /* by build ID, or because it came from the recording */
};

/* A stretch of an image. All processes that map the same stretch share one. */
struct region {
	uint32_t index; /* dense, and the same in every run */
	struct image *image;
	/* The rest is valid after mapping_load(). */
	const uint8_t *bytes;  /* NULL unless the image is found */
	uint32_t size;         /* of `bytes`: at most the mapping's, less if the file ends first */
	uint64_t file_address; /* of the first byte, as the image's symbols count addresses */
};

/* A region placed at an address. */
struct mapping {
	uint32_t index; /* dense, and the same in every run */
	uint64_t start, end;
	struct region *region;
	/* In the space of an unknown thread: the leader of the only process that has it, or NULL.
	 */
	const struct thread *owner;
};

struct code_options {
	const char *symfs, *vmlinux; /* or NULL */
	const char *const *images;   /* each FILE[@ADDRESS] */
	size_t image_count;
	bool debuginfod; /* ask its servers for what is not found here */
};

MUST_CHECK struct error *code_open(const struct recording *recording,
				   const struct code_options *options, struct code **code);

/* Accepts NULL. */
void code_close(struct code *code);

/*
 * The space of `thread` at sideband time `time` (UNKNOWN_TIME: the last), which includes the
 * kernel; never NULL. `*until` is when the thread's space next changes, or UNKNOWN_TIME.
 *
 * A space holds every mapping that is made during its life, whenever that is. A new one begins
 * only at an exec, or when a mapping replaces other code, so inexact times rarely matter.
 *
 * With no thread, it holds what `source` sees in a snapshot or dump; in a perf.data, the addresses
 * on whose code all processes that map them agree.
 */
const struct space *code_space(struct code *code, uint32_t source, const struct thread *thread,
			       uint64_t time, uint64_t *until);

/* The mappings of a space do not overlap. NULL if none holds `address`. */
const struct mapping *space_find(const struct space *space, uint64_t address);

/* Find and read the file, once. A file that cannot be used is a state, not an error. */
MUST_CHECK struct error *image_load(struct code *code, struct image *image);
MUST_CHECK struct error *mapping_load(struct code *code, const struct mapping *mapping);

bool image_is_loaded(const struct image *image);

/* All mappings, regions and images exist from code_open() on. Each table goes by index. */
struct code_tables {
	struct mapping *const *mappings;
	struct region *const *regions;
	struct image *const *images;
	size_t mapping_count, region_count, image_count, space_count;
};

struct code_tables code_tables(const struct code *code);

/* Moves what the user should be told to `notes`, in an order that does not depend on timing. */
MUST_CHECK struct error *code_take_notes(struct code *code, struct notes *notes);
