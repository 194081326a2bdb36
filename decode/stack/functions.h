/* The functions that a walk has met, and which of them holds each place in the code. */
#pragma once

#include "common/archive.h"
#include "common/map.h"
#include "decode/stack/function.h"
#include "decode/stack/unwind_tables.h"

/*
 * A place is a region's index and an offset into it. Unlike an address, it is the same in every
 * process, and a block knows it without a mapping.
 */
#define NOWHERE (UINT64_MAX >> 1)

static inline uint64_t place_in(uint32_t region, uint32_t offset)
{
	return map_key(region, offset);
}

/* What is at a place. */
struct spot {
	uint64_t place;
	/* The innermost. In code without bounds, one stands for all such in its image. */
	const struct function *function;
	bool starts_function, starts_program;
};

/* Without bounds there is no telling. */
static inline bool may_start_function(const struct spot *spot)
{
	return spot->starts_function || !function_host(spot->function)->has_bounds;
}

/* Places that one function holds, with nothing inlined. A zeroed one holds none. */
struct known_span {
	uint64_t from, size;
	const struct function *function;
	uint64_t entry; /* of the program */
};

#define KNOWN_SPANS 256

struct functions {
	struct code *code;
	struct region *const *regions;
	bool inlines;
	void (*recognise)(struct function *function); /* sees each new one with a symbol; or NULL */
	ARRAY(struct function *) all;                 /* by index */
	struct map by_hash;
	ARRAY(struct unwind_table) unwind_tables; /* by image */
	const struct function *unknown, *kernel, *truncated;
	struct known_span spans[KNOWN_SPANS]; /* new blocks mostly lie near the last ones */
};

MUST_CHECK struct error *functions_init(struct functions *functions, struct code *code,
					bool inlines);
void functions_free(struct functions *functions);

/* Restoring, just after functions_init(), gives each function the index that it had. */
MUST_CHECK struct error *functions_archive(struct functions *functions, struct archive archive);

MUST_CHECK struct error *functions_label(struct functions *functions, const char *name,
					 const struct function **label);

/* The function that a call to `spot` enters. Never an inlined one. */
MUST_CHECK struct error *functions_entered_at(struct functions *functions, const struct spot *spot,
					      const struct function **function);

/* The same function holds the next `*span` bytes. `span` may be NULL. */
MUST_CHECK struct error *functions_spot(struct functions *functions, uint64_t place,
					struct spot *spot, uint64_t *span);

/* The place that `thread` had at `address`, or NOWHERE if there is no code for it. */
MUST_CHECK struct error *functions_place_of(struct functions *functions, uint32_t source,
					    const struct thread *thread, uint64_t time,
					    uint64_t address, uint64_t *place);

/* These take a place other than NOWHERE. */

/* Whether an exception that passes through the call before `return_place` lands at `pad`. */
MUST_CHECK struct error *functions_lands_at(struct functions *functions, uint64_t return_place,
					    uint64_t pad, bool *lands);

static inline const struct region *place_region(const struct functions *functions, uint64_t place)
{
	return functions->regions[place >> 32];
}

static inline uint64_t place_address(const struct functions *functions, uint64_t place)
{
	return place_region(functions, place)->file_address + (uint32_t)place;
}
