/* A flame graph: one file that shows as a picture anywhere, and zooms and searches in a browser. */
#pragma once

#include "decode/output/summary.h"
#include "decode/profile/weights.h"

struct flamegraph_options {
	enum weight weight;
	bool html; /* a web page around the SVG */
};

/* The caller checks the stream for write errors. */
MUST_CHECK struct error *write_flamegraph(FILE *out, const struct weighted_stacks *stacks,
					  const struct summary *summary,
					  const struct flamegraph_options *options);
