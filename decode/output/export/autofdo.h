/* Range and branch counts of one binary, in the text form that AutoFDO's tools read. */
#pragma once

#include "decode/flow/feed.h"

/*
 * Reads the feed to its end. Without a `binary`, it takes the busiest that has line information,
 * and says so in `notes`. The caller checks the stream for write errors.
 */
MUST_CHECK struct error *write_autofdo(FILE *out, const struct feed *feed, const char *binary,
				       struct notes *notes);
