/* Line, function and branch coverage, as a tracefile for lcov and genhtml. */
#pragma once

#include "decode/flow/feed.h"

/*
 * Reads the feed to its end. Without a `binary`, it covers all that ran and have line information.
 * `notes` tell why it may be incomplete. The caller checks the stream for write errors.
 */
MUST_CHECK struct error *write_lcov(FILE *out, const struct feed *feed, const char *binary,
				    struct notes *notes);
