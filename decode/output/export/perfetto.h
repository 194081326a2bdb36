/* A timeline in the Trace Event format, which Perfetto and Chromium open. */
#pragma once

#include "decode/output/export/timeline.h"
#include "decode/output/summary.h"

/* `cpus` are those that get a track; empty: all. The caller checks the stream for write errors. */
MUST_CHECK struct error *write_perfetto(FILE *out, const struct timeline *timeline,
					const struct cpu_list *cpus, const struct summary *summary);
