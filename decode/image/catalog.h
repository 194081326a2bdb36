/* Makes each image, region and mapping once, and holds what code.h does not show of them. */
#pragma once

#include <stdatomic.h>

#include "common/map.h"
#include "common/range_tree.h"
#include "decode/image/code.h"
#include "decode/image/files/binary.h"

/* Where an image's bytes come from, and so what its regions' offsets count. */
enum origin {
	ORIGIN_FILE,      /* a file to be found; file offsets */
	ORIGIN_GIVEN,     /* placed by --image; file offsets */
	ORIGIN_DUMP,      /* a snapshot's dump; file offsets */
	ORIGIN_ANONYMOUS, /* nowhere; addresses */
	ORIGIN_GENERATED, /* copies of such memory; addresses */
	ORIGIN_KERNEL,    /* live text or vmlinux; addresses */
	ORIGIN_MODULE,    /* live text or a .ko file; addresses */
};

/* Images are the same if all of this is. */
struct image_key {
	enum origin origin;
	const char *name;
	struct build_id build_id;
	uint32_t major, minor;
	uint64_t inode; /* ORIGIN_GENERATED: its layer, and before it the process and its execs */
	uint64_t base;  /* where offset 0 of a dump, a given file or a module lies */
	bool is_compat; /* the vDSO of a 32-bit process */
};

struct image_entry {
	struct image image;
	struct image_key key;
	const struct stored_code *stored; /* a dump, or the first of its live texts */
	const struct binary *given;       /* by --image or --vmlinux, and not checked yet */

	ARRAY(const struct generated_copy *) copies; /* but for the patches */

	bool replaces_code; /* somewhere, with no exec between */

	atomic_bool loaded;
	const struct binary *binary; /* the file that was found; live text needs none */
	const struct binary *text;   /* its code, where `binary` gives only the names */
	uint64_t slide;              /* the kernel's or a module's: address less symbol value */
	struct notes notes;

	bool sought_debug_file;
	const struct binary *debug_file;
	struct symbol_table *symbols;
	struct line_table *lines;
};

struct region_entry {
	struct region region;
	uint64_t offset, size;
	const struct stored_code *live_text; /* that holds it, or NULL */
	atomic_bool loaded;
};

/* The processes that have some code. */
struct holders {
	const struct thread *first; /* its leader; NULL if none */
	bool several;
};

struct mapping_entry {
	struct mapping mapping;
	struct holders holders;
};

static inline struct image_entry *image_entry(const struct image *image)
{
	return (struct image_entry *)image;
}

static inline struct region_entry *region_entry(const struct region *region)
{
	return (struct region_entry *)region;
}

static inline struct mapping_entry *mapping_entry(const struct mapping *mapping)
{
	return (struct mapping_entry *)mapping;
}

/* A stretch of an image at an address: a mapping that is yet to be made. */
struct placement {
	struct image_entry *image;
	uint64_t start, end, offset;
	const struct stored_code *live_text;
};

/* The end is cut to that of the address space. */
struct placement placement_at(struct image_entry *image, uint64_t start, uint64_t size,
			      uint64_t offset);
struct placement placement_of(const struct mapping *mapping);

/* The part of it between two addresses. */
struct placement placement_cut(struct placement whole, uint64_t start, uint64_t end);

/* Whether both give the same code wherever they overlap. */
bool placements_agree(const struct placement *a, const struct placement *b);

/* A zeroed one is empty. */
struct catalog {
	ARRAY(struct image *) images;
	ARRAY(struct region *) regions;
	ARRAY(struct mapping *) mappings;
	struct map image_index, region_index, mapping_index;
	struct forest forest;
};

/* The key's name must outlive the catalog. */
MUST_CHECK struct error *catalog_image(struct catalog *catalog, const struct image_key *key,
				       struct image_entry **image);

/*
 * Adds a mapping to `tree`, and cuts back those that it overlaps. `mapping` may be NULL; else it
 * gets the new mapping, or NULL for an empty placement.
 */
MUST_CHECK struct error *catalog_place(struct catalog *catalog, range_tree *tree,
				       struct placement placement, struct mapping **mapping);

void catalog_free(struct catalog *catalog);
