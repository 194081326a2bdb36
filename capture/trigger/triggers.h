/* The things in other processes that should cause a dump: crashes, and calls of functions. */
#pragma once

#include "capture/sideband/fatal_signals.h"
#include "capture/trigger/call.h"

enum trigger_kind {
	TRIGGER_REQUEST, /* cstrace ctl dump */
	TRIGGER_SIGNAL,  /* SIGUSR2 */
	TRIGGER_CRASH,
	TRIGGER_CALL,
	TRIGGER_KINDS,
};

struct trigger {
	enum trigger_kind kind;
	int pid, cpu;    /* of a crash or a call; else `pid` is 0 */
	bool is_handled; /* the program has a handler for the crash's signal */
	char text[256];  /* "SIGSEGV in server (pid 812, tid 815)" */
};

/* What the pointers lead to must outlive the triggers. */
struct trigger_settings {
	const char *const *watched; /* shell patterns for a process's name or its program's path */
	size_t watched_count;
	const char *const *functions; /* each FUNCTION@FILE */
	size_t function_count;
	enum probe_kind probe;
	bool handled_crashes; /* a fault or an abort counts also if the program has a handler for it
			       */
};

/* A zeroed one has no trigger. It must not be moved while it is open. */
struct triggers {
	struct trigger_settings settings;
	struct probes *probes;
	struct fatal_signal_event crash;
	ARRAY(struct call_probe) calls;
	uint64_t followed_arrivals;
};

/* Close them also after an error. */
MUST_CHECK struct error *triggers_open(const struct trigger_settings *settings,
				       struct triggers *triggers);

/* A descriptor that becomes readable at a trigger, or -1. */
int triggers_wake_fd(const struct triggers *triggers);

/* Takes the next trigger up to `time`, by when `processes` must be up to date. */
bool triggers_take(struct triggers *triggers, uint64_t time, const struct processes *processes,
		   struct trigger *trigger);

/* Follows new processes; and with `cpu_returned`, a CPU that has been offline. */
MUST_CHECK struct error *triggers_follow(struct triggers *triggers,
					 const struct processes *processes, bool cpu_returned,
					 struct notes *notes);

void triggers_close(struct triggers *triggers);
