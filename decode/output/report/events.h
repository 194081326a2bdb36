/* What the text and the JSON of the reports on the kernel's events share. */
#pragma once

#include <limits.h>

#include "decode/output/report/report.h"

struct event_label {
	char text[PATH_MAX];
};

/* What a row of a report of that `kind` is called: "mmap", "syscalls:sys_enter_mmap", a path. */
struct event_label event_label(const struct event_sum *row, enum kernel_event_kind kind);

MUST_CHECK struct error *json_event_sums(const struct report *report,
					 const struct event_sums *sums);
