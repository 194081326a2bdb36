/* Single calls as the rows of a table: which, when, how long, and where the time went. */
#pragma once

#include "decode/output/report/report.h"
#include "decode/profile/calls.h"

/* `walk` is the one that measured them. `labels` name the rows, and may be NULL. */
void print_call_table(const struct report *report, const struct walk *walk,
		      const struct call *calls, size_t count, const char *const *labels);

void json_call_table(const struct report *report, const struct walk *walk, const struct call *calls,
		     size_t count, const char *key);
