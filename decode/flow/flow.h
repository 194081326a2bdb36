/*
 * The instruction flow of a recording, an item at a time.
 *
 * With timestamps, the sources are merged by time, so each thread's items come in the order in
 * which it ran. Without, they come in buffer order. The result depends on neither engine nor jobs.
 */
#pragma once

#include "decode/flow/account.h"
#include "decode/flow/clock.h"
#include "decode/flow/digester.h"
#include "decode/flow/options.h"

struct flow;

/* Fails if the recording has no trace, and says why it has none. */
MUST_CHECK struct error *flow_open(const struct recording *recording, struct code *code,
				   const struct flow_options *options, struct flow **flow);

/* Accepts NULL. */
void flow_close(struct flow *flow);

/* Before the first item. Call flow_stop() before the digester's context goes. */
void flow_set_digester(struct flow *flow, struct digester digester);

/* Ends the threads that decode. No item may be asked for afterwards. */
void flow_stop(struct flow *flow);

/* The next item, valid until the next call; NULL after the last. */
MUST_CHECK struct error *flow_next(struct flow *flow, const struct item **item);

/*
 * For one who needs only each thread's own order, after a selected batch: the thread's next batch,
 * ahead of other sources' items, if only a timestamp comes before it and no time is selected. Else
 * NULL.
 */
const struct item *flow_run_on(struct flow *flow);

/* The blocks, by index. The table never moves, so the pointer may be kept. */
const struct block *flow_blocks(const struct flow *flow);

/* Above the index of every block in the items delivered so far. */
size_t flow_block_count(const struct flow *flow);

const struct trace_clock *flow_clock(const struct flow *flow);

/* Whether the filters select the thread. For events of the sideband. */
bool flow_selects_thread(const struct flow *flow, const struct thread *thread);

/* The account of the items delivered so far. It lives until flow_close(). */
MUST_CHECK struct error *flow_account(struct flow *flow, struct account **account);
