/* Exports a recording as an Arm trace snapshot, which trc_pkt_lister decodes. */
#pragma once

#include "decode/flow/feed.h"

/*
 * Reads the feed to its end, to learn which code ran, and fills the empty `folder`. Only the trace
 * of `cpus` (empty: all) is written. `notes` tell what the format could not hold.
 */
MUST_CHECK struct error *write_snapshot(const char *folder, const struct feed *feed,
					const struct cpu_list *cpus, struct notes *notes);
