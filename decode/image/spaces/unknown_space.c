/* The space of an unknown thread: the addresses at which only one code was ever mapped. */
#include "decode/image/spaces/spaces.h"

/* Overlapping mappings of the same code, as one. */
struct claim {
	struct placement placement;
	struct holders holders;
};

struct edge {
	uint64_t address;
	size_t claim;
	int step; /* 1 at its start, -1 at its end */
};

struct sweep {
	ARRAY(struct claim) claims;
	ARRAY(struct edge) edges;
};

static void free_sweep(struct sweep *sweep)
{
	array_free(&sweep->claims);
	array_free(&sweep->edges);
}

static int compare_claims(const void *first, const void *second)
{
	const struct placement *a = &((const struct claim *)first)->placement;
	const struct placement *b = &((const struct claim *)second)->placement;

	if (a->image != b->image)
		return COMPARE(a->image->image.index, b->image->image.index);
	return COMPARE(a->start - a->offset, b->start - b->offset) ?: COMPARE(a->start, b->start);
}

static int compare_edges(const void *first, const void *second)
{
	const struct edge *a = first, *b = second;

	return COMPARE(a->address, b->address);
}

static struct error *list_claims(const struct catalog *catalog, struct sweep *sweep)
{
	struct claim *last = NULL;

	array_for_each (mapping, &catalog->mappings) {
		struct claim claim = { placement_of(*mapping), mapping_entry(*mapping)->holders };

		if (claim.holders.first)
			TRY_ALLOC(array_push(&sweep->claims, claim));
	}
	array_sort(&sweep->claims, compare_claims);
	array_for_each (claim, &sweep->claims) {
		if (last && placements_agree(&last->placement, &claim->placement) &&
		    claim->placement.start < last->placement.end) {
			last->placement.end = MAX(last->placement.end, claim->placement.end);
			last->holders = holders_join(last->holders, claim->holders);
		} else {
			last = last ? last + 1 : sweep->claims.items;
			*last = *claim;
		}
	}
	sweep->claims.count = last ? last - sweep->claims.items + 1 : 0;
	return NULL;
}

static struct error *list_edges(struct sweep *sweep)
{
	for (size_t i = 0; i < sweep->claims.count; i++) {
		const struct placement *placement = &sweep->claims.items[i].placement;

		TRY_ALLOC(array_push(&sweep->edges, (struct edge){ placement->start, i, 1 }));
		TRY_ALLOC(array_push(&sweep->edges, (struct edge){ placement->end, i, -1 }));
	}
	array_sort(&sweep->edges, compare_edges);
	return NULL;
}

struct error *build_unknown_space(struct code *code)
{
	CLEANUP(free_sweep) struct sweep sweep = { 0 };
	size_t open_claims = 0; /* their indexes, XORed: the claim itself when there is only one */
	long depth = 0;

	TRY(list_claims(&code->catalog, &sweep));
	TRY(list_edges(&sweep));
	for (size_t i = 0; i + 1 < sweep.edges.count; i++) {
		const struct edge *edge = &sweep.edges.items[i], *next = edge + 1;
		struct mapping *mapping;

		depth += edge->step;
		open_claims ^= edge->claim;
		if (depth != 1 || edge->address == next->address)
			continue;

		const struct claim *claim = &sweep.claims.items[open_claims];

		TRY(catalog_place(&code->catalog, &code->spaces.unknown.tree,
				  placement_cut(claim->placement, edge->address, next->address),
				  &mapping));
		mapping->owner = claim->holders.several ? NULL : claim->holders.first;
	}
	return NULL;
}
