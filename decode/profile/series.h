/*
 * The inputs of a sum, of which one is open at a time. A sum reads it, passes all that it keeps
 * through the pool, and asks for the next:
 *
 *	do {
 *		TRY(add(sums, series->walk, series->pool));
 *		TRY(series->next(series));
 *	} while (!series->is_over);
 */
#pragma once

#include "decode/profile/pool.h"
#include "decode/stack/tree_order.h"
#include "decode/walk/walk.h"

struct series {
	const struct feed *feed; /* these two are of the open input */
	struct walk *walk;       /* NULL if the sum reads the feed */
	struct pool *pool;       /* NULL if there is one input, which then stays open */
	size_t at;               /* which input that is, from 0 */
	bool is_over;
	/* Once the open input has been read to its end. */
	struct error *(*next)(struct series *series);
	/* Once it is over: opens an input again, for `feed->code` alone. */
	struct error *(*revisit)(struct series *series, size_t at);
};

static inline struct error *keep_in_pool(void *pool, const struct function **function)
{
	return pool_function(pool, function);
}

/* An empty merger whose stacks outlive the inputs. */
static inline struct stack_merger series_merger(const struct series *series)
{
	return (struct stack_merger){ .keep = keep_in_pool, .context = series->pool };
}
