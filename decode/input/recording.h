/* Any input in one shape: sources, chunks of trace, sideband and code. Read-only once open. */
#pragma once

#include "common/array.h"
#include "common/cpu_list.h"
#include "common/notes.h"
#include "common/trailer.h"
#include "decode/input/generated.h"
#include "decode/input/stack_copies.h"
#include "decode/input/storage.h"
#include "decode/sideband/sideband.h"

enum protocol {
	PROTOCOL_ETM4,
	PROTOCOL_ETE,
	PROTOCOL_ETM3,
	PROTOCOL_PTM,
	PROTOCOL_STM,
	PROTOCOL_ITM,
};

enum architecture {
	ARCHITECTURE_V8, /* and later: the newest that OpenCSD knows */
	ARCHITECTURE_V7,
};

enum profile {
	PROFILE_A,
	PROFILE_R,
	PROFILE_M,
};

/* What the trace tells of the running thread. */
enum thread_tag {
	THREAD_TAG_NONE, /* nothing, or context IDs that are not known to be thread IDs */
	THREAD_TAG_CONTEXT_ID,
	THREAD_TAG_VMID,
};

/* Something that emits trace. */
struct source {
	const char *name; /* for people: "CPU 3", "ETM_0" */
	int cpu;          /* or UNKNOWN_ID */
	int trace_id;
	uint32_t sink; /* it is found in the chunks with this number; trace IDs differ within one */
	enum protocol protocol;
	enum architecture architecture;
	enum profile profile;
	enum thread_tag thread_tag;
	bool config_is_assumed; /* the input does not give TRCCONFIGR */
	union {
		struct {
			uint32_t configr, idr[14], devarch;
		} etm4; /* and ETE */
		struct {
			uint32_t cr, ccer, idr;
		} etm3;           /* and PTM */
		uint32_t control; /* STMTCSR or ITM_TCR */
	};
};

enum framing {
	FRAMING_MEMORY,  /* 16-byte formatter frames from the first byte on: ETB, ETF, ETR */
	FRAMING_PORT,    /* frames among TPIU synchronisation words */
	FRAMING_DSTREAM, /* the same, in a probe's 512-byte blocks that end with 8 of its own */
	FRAMING_NONE,    /* one source's bare stream: TRBE */
};

/* A continuous stretch of what a sink stored. Nothing carries over from one to the next. */
struct chunk {
	int fd;           /* read it with pread; the recording owns it */
	const char *file; /* for messages */
	uint64_t offset, size;
	enum framing framing;
	uint32_t sink;               /* framed: holds the sources with this number */
	uint32_t source;             /* FRAMING_NONE: the index of its source */
	int cpu;                     /* the CPU whose event delivered it, or UNKNOWN_ID */
	const struct thread *thread; /* if all of it is known to be one thread's; else NULL */
	uint64_t start, end; /* made between these sideband times; 0, UNKNOWN_TIME if open */
	bool truncated;      /* the kernel says that trace was dropped or overwritten */
	bool has_wrapped;    /* its start was overwritten, which its bytes need not show */
};

enum loss_cause {
	LOSS_DRAIN = TRAILER_LOSS_DRAIN,
	LOSS_SINK_BUSY = TRAILER_LOSS_SINK_BUSY, /* also an empty TRUNCATED record */
	LOSS_HOTPLUG = TRAILER_LOSS_HOTPLUG,
	LOSS_WRITE = TRAILER_LOSS_WRITE,
	LOSS_OVERLAP = TRAILER_LOSS_OVERLAP,
	LOSS_RING_FULL = TRAILER_LOSS_RING_FULL,
	LOSS_NOT_STORED = 100, /* an AUX record whose bytes are not in the file */
	LOSS_TRBE_STOP,        /* at its watermark, until the interrupt was served */
	LOSS_UNFINISHED,       /* the recorder was killed, or its stream cut */
	LOSS_DAMAGED_FILE,     /* the file is cut or corrupt */
	LOSS_SKIPPED, /* between two windows, on purpose; never among the recording's losses */
};

/* Trace that is known to be missing from the chunks. */
struct loss {
	uint64_t start, end;         /* sideband times, equal if only one is known */
	int cpu;                     /* UNKNOWN_ID: every traced CPU */
	const struct thread *thread; /* if it is known to be one thread's; else NULL */
	enum loss_cause cause;
	uint64_t bytes;  /* or 0 */
	uint64_t offset; /* LOSS_DAMAGED_FILE: where */
};

/* Where the recorder saw a module's .text, from the module's start. */
struct module_text {
	const char *path;
	uint64_t offset;
};

struct clock_pair {
	uint64_t counter, time, frequency;
};

/* The recorder measured that the timestamps stood at `ticks` between these times. */
struct clock_sample {
	uint64_t ticks, earliest, latest;
};

/* perf's TIME_CONV record. */
struct time_conversion {
	bool present;
	bool applies; /* every source's timestamps are known to count that counter */
	bool is_short;
	uint64_t shift, mult, zero, cycles, mask;
};

struct recorded_cpu {
	int cpu;
	bool traceable, traced;
	const char *core, *sink; /* or NULL */
};

struct fact {
	const char *key, *value;
};

enum input_kind {
	INPUT_PERF_DATA,
	INPUT_SNAPSHOT,
	INPUT_DUMP,
};

struct recording {
	enum input_kind kind;
	const char *path;
	ARRAY(struct source) sources;
	ARRAY(struct chunk) chunks;      /* in the order in which they were made; none is empty */
	ARRAY(struct loss) losses;       /* by start */
	ARRAY(struct time_span) windows; /* of sampling, in order: the trace was on only then */
	uint64_t trace_bytes, records;

	struct sideband *sideband;
	bool has_times;      /* sideband times are nanoseconds */
	uint64_t start, end; /* the first and last sideband time */
	const char *clock;   /* its name: "monotonic_raw", "perf"; NULL without times */
	struct time_conversion time_conversion;
	ARRAY(struct clock_pair) clock_pairs;
	ARRAY(struct clock_sample) clock_samples; /* in order; one may be repeated */

	struct stack_copies stacks;
	ARRAY(struct stored_code) code;
	struct generated generated;
	ARRAY(struct module_text) module_texts;
	const char *kernel_symbols; /* kallsyms text, or NULL */
	const uint8_t *tracing_data;
	size_t tracing_data_size;

	ARRAY(struct recorded_cpu) cpus; /* every CPU that is known, traced or not */
	ARRAY(struct fact) facts;
	ARRAY(const char *) filters; /* address filters */
	bool traces_kernel;
	bool hides_others; /* of one process: show only threads that are `is_target` by default */
	bool is_snapshot_mode; /* only the last moments were kept, on purpose */

	struct notes notes;                /* what was found, assumed or skipped */
	struct recording_storage *storage; /* private: owns the strings and descriptors */
};

struct input_options {
	const char *buffer; /* one buffer of a snapshot; NULL for all */
	/* For a bare dump; NULL means detect, or assume a Cortex-A57. */
	const char *protocol;         /* etm4, ete, etm3, ptm, stm, itm */
	const char *framing;          /* memory, tpiu, dstream, none */
	const char *const *registers; /* each "NAME=VALUE" */
	size_t register_count;
	const char *const
		*images; /* each "FILE[@ADDRESS]": a Cortex-M's ELF file says that it is */
	size_t image_count;
};

/* `path` may be "-". An input with no trace opens; flow_open() refuses it. */
MUST_CHECK struct error *recording_open(const char *path, const struct input_options *options,
					struct recording **recording);

/* Accepts NULL. */
void recording_close(struct recording *recording);

const char *protocol_name(enum protocol protocol); /* "ETMv4" */

/* The value of a fact such as "recorder", "command" or "kernel", or NULL. */
const char *recording_fact(const struct recording *recording, const char *key);

/* For the readers of inputs. */

/* Copies both. A key that is there already keeps its value; an empty value adds nothing. */
MUST_CHECK struct error *recording_add_fact(struct recording *recording, const char *key,
					    const char *value);

MUST_CHECK struct error *recording_add_source(struct recording *recording,
					      const struct source *source);

/* The entry for `cpu`, added if it is new. NULL when memory is short. */
MUST_CHECK struct recorded_cpu *recording_add_cpu(struct recording *recording, int cpu);
