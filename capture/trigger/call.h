/* Notices the calls of a named function, in whichever process, by a uprobe or by breakpoints. */
#pragma once

#include "capture/session/processes.h"
#include "capture/topology/sysfs.h"
#include "capture/trigger/probes.h"
#include "common/notes.h"

enum probe_kind {
	PROBE_AUTO,
	PROBE_UPROBE,
	PROBE_BREAKPOINT,
};

struct call_probe {
	const char *text;     /* FUNCTION@FILE */
	enum probe_kind kind; /* never PROBE_AUTO */
	struct sysfs_path path;
	uint64_t inode, offset;
	bool moves; /* it is at another address in each process */
	bool lacks_breakpoints;
};

/* `call` becomes the purpose of its probes, and `text` must outlive it. */
MUST_CHECK struct error *call_probe_add(struct probes *probes, const char *text,
					enum probe_kind kind, struct call_probe *call);

/* Puts breakpoints where the processes now have the function. */
MUST_CHECK struct error *call_probe_follow(struct probes *probes, struct call_probe *call,
					   const struct processes *processes, struct notes *notes);

/* A breakpoint also stops other code at its address. Accepts a NULL process. */
bool call_probe_confirms(const struct call_probe *call, const struct known_process *process,
			 const struct record *hit);

const char *probe_kind_name(enum probe_kind kind);
