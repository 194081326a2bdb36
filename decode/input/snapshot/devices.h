/* The devices of a snapshot, and the sources that they become. */
#pragma once

#include "decode/input/snapshot/elf_dump.h"
#include "decode/input/snapshot/ini.h"

/* A core, a trace source or a memory space. */
struct device {
	struct ini ini;
	const char *name, *class, *type, *location; /* "" if not given */
	struct device *core;                        /* of a trace source, or NULL */
	const char *buffers;                        /* that a trace source feeds, or NULL */
	bool is_described;
	struct source source; /* once described, but for its sink */
	bool has_read_dumps;
	dump_list dumps;
};

struct snapshot {
	struct recording *recording;
	const char *folder;
	uint64_t ini_budget;
	struct ini index, trace;
	ARRAY(struct device) devices;
	bool has_feeds;          /* [source_buffers] has entries */
	struct input_file spool; /* for dumps, once many files are open */
};

MUST_CHECK struct error *snapshot_read_devices(struct snapshot *snapshot);
bool is_trace_source(const struct device *device);

/* Adds a source for the device, with the dumps that it sees, unless its protocol is unknown. */
MUST_CHECK struct error *snapshot_add_source(struct snapshot *snapshot, struct device *device,
					     uint32_t sink, bool is_framed);
