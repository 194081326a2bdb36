/*
 * Names and source lines for the code of a loaded image. Addresses are the image's own:
 * region.file_address plus the offset into the region. Results live until code_close().
 * For one thread at a time, beside any number that use code.h.
 */
#pragma once

#include "decode/image/code.h"

struct symbol {
	uint64_t start, end; /* those of one image do not overlap; Thumb's bit 0 is cleared */
	const char *name;    /* demangled, without parameters; "memcpy@plt" for a stub */
	const char *linkage_name;
	bool is_stub; /* in a PLT, the lazy-binding header included */
};

/*
 * The function at `address`, or NULL in `*symbol`. Either way the answer holds for all addresses
 * from there up to `*until`.
 */
MUST_CHECK struct error *image_symbol_at(struct code *code, const struct image *image,
					 uint64_t address, const struct symbol **symbol,
					 uint64_t *until);

/* All of its functions, by address. */
MUST_CHECK struct error *image_symbols(struct code *code, const struct image *image,
				       const struct symbol **symbols, size_t *count);

/* Of where its functions lie. */
MUST_CHECK struct error *image_hash_symbols(struct code *code, const struct image *image,
					    uint64_t *hash);

/* A place in the source. */
struct source_line {
	const char *file; /* NULL when there is no line information */
	uint32_t line;
};

#define MAX_INLINE_DEPTH 32

struct source_place {
	struct source_line at;
	uint32_t first_line; /* that declares the function that holds the code; or 0 */
	uint32_t inline_count;
	struct inlined_call {
		const char *name, *linkage_name; /* the second may be NULL */
		struct source_line called_from;
		uint32_t first_line;
	} inlined[MAX_INLINE_DEPTH]; /* outermost first */
};

/* Whether it has DWARF, in the file or in a separate debug file, or Go's own table. */
bool image_has_lines(struct code *code, const struct image *image);

MUST_CHECK struct error *image_source_at(struct code *code, const struct image *image,
					 uint64_t address, struct source_place *place);

typedef struct error *line_visitor(void *context, uint64_t start, uint64_t end, struct source_line);

/* Calls `visit` for each stretch of addresses that the line tables give to one line. */
MUST_CHECK struct error *image_each_line(struct code *code, const struct image *image,
					 line_visitor *visit, void *context);

/* The whole ELF file that was found for it; a size of 0 if it is not one. */
struct image_file {
	const uint8_t *bytes;
	size_t size;
};

struct image_file image_file(struct code *code, const struct image *image);

/* The separate file that has its DWARF; a size of 0 if there is none. */
struct image_file image_debug_file(struct code *code, const struct image *image);

/* libdw's Dwarf_CFI for the .debug_frame of its DWARF, or NULL. */
struct Dwarf_CFI_s *image_debug_frames(struct code *code, const struct image *image);
