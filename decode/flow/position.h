/* Places between two items of a flow, at which its state can be saved and later restored. */
#pragma once

#include "common/archive.h"
#include "decode/flow/flow.h"
#include "decode/flow/watch.h"

uint64_t flow_progress(const struct flow *flow);

void flow_set_watch(struct flow *flow, struct flow_watch watch);

/* False while a source is in a piece that cannot be decoded without the one before. */
bool flow_can_save(const struct flow *flow);

/* The counts of the account are no part of it. */
MUST_CHECK struct error *flow_archive_position(struct flow *flow, struct archive archive);

/* What positions refer to. Save it at the end of a flow, and restore it before the first item. */
MUST_CHECK struct error *flow_archive_tables(struct flow *flow, struct archive archive);

/* For a consumer's own state. Either may be NULL. */
void flow_archive_thread(const struct flow *flow, struct archive archive,
			 const struct thread **thread);
MUST_CHECK struct error *flow_archive_range(struct flow *flow, struct archive archive,
					    struct range *range);

/* One of the sideband's, or a placeholder that the flow has made; else NULL. */
const struct thread *flow_thread(const struct flow *flow, size_t index);

/* The times of the holes that have lowered the completeness since the last call. */
struct time_span flow_take_holes(struct flow *flow);
