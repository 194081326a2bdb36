/* The lines of the calls view, as text or JSON. calls.c decides which there are. */
#pragma once

#include "decode/output/view/listing.h"
#include "decode/stack/crash.h"
#include "decode/walk/walk.h"

struct call_line {
	struct walk_event event;
	/* A WALK_EXIT with nothing since its WALK_ENTER, whose time and passage follow. */
	bool is_whole_call;
	enum passage entered_by;
	uint64_t entered_at;
	struct range range; /* of a WALK_RANGES that is kept: its only one */
};

MUST_CHECK struct error *write_call_line(struct listing *listing, const struct call_line *line);

/* Where a thread was when it was last seen. */
struct backtrace {
	ARRAY(struct walk_event) exits; /* that it was not seen to take, innermost first */
	bool is_before_gap;             /* it may have run on */
};

/* Writes nothing for one without frames. */
MUST_CHECK struct error *write_backtrace(struct listing *listing,
					 const struct backtrace *backtrace);

/* Writes nothing for one of a thread that is not selected. */
MUST_CHECK struct error *write_signal(struct listing *listing, const struct fatal_signal *signal);

/* "app[812] got SIGSEGV at ...", for a crash that has a thread. */
MUST_CHECK struct error *print_crash(FILE *out, struct code *code, const struct crash *crash);
