/* What the parts of the perf.data reader share while a file is being read. */
#pragma once

#include "common/map.h"
#include "common/perf_format.h"
#include "common/reader.h"
#include "decode/input/readers.h"
#include "decode/sideband/fill.h"

/* Records that only simpleperf writes. In these, `misc` is the high half of the size. */
enum simpleperf_record {
	SIMPLEPERF_KERNEL_SYMBOLS = 32769,
	SIMPLEPERF_SPLIT = 32772,
	SIMPLEPERF_SPLIT_END = 32773,
	SIMPLEPERF_EVENT_ID = 32774,
	SIMPLEPERF_TRACING_DATA = 32777,
	SIMPLEPERF_FIRST = 32768,
	SIMPLEPERF_LAST = 32831,
};

enum simpleperf_feature {
	SIMPLEPERF_FEATURE_OLD_FILES = 128,
	SIMPLEPERF_FEATURE_META_INFO = 129,
	SIMPLEPERF_FEATURE_FILES = 132,
	SIMPLEPERF_FEATURE_BRANCH_LIST = 133,
	SIMPLEPERF_FEATURE_FIRST_RECORDS = 134, /* of -a: the processes that were running already */
};

/* Later times are corrupt. Leaving the top bit free keeps sums and differences from wrapping. */
#define LATEST_TIME ((uint64_t)INT64_MAX)

struct record {
	uint32_t type;
	uint16_t misc;
	struct reader body;
	const struct input_file *file;
	uint64_t offset;
	uint64_t payload_offset, payload_size; /* what follows some records, outside their size */
};

/* Who made a record, where and when. */
struct origin {
	uint64_t time; /* 0 if the recorder made it up */
	uint64_t id;
	struct task_id task;
	int cpu;
	bool is_made_up; /* cstrace also makes up records that have a time, and gives them no CPU */
};

struct attribute {
	uint32_t type;
	uint64_t config, period, sample_type, read_format, flags;
	int clock;
};

/* One CPU's block of the AUXTRACE_INFO. */
struct trace_unit {
	struct source source;
	bool exists; /* old perf describes CPUs that have none */
	bool counts_virtual_time;
	bool has_hardware_id;
	uint64_t sink; /* equal for units that share one; 0 if it is not known */
};

struct hardware_id {
	int cpu;
	uint64_t word;
};

/* An AUX record: the kernel put a chunk into a ring. */
struct aux_record {
	uint64_t offset, size, flags;
	struct origin origin;
	uint32_t order; /* among the AUX records of the file */
	uint32_t ring;
};

/* An AUXTRACE record: the recorder copied a part of a ring. */
struct aux_payload {
	struct input_file file;
	uint64_t file_offset;
	uint64_t offset, size; /* in the ring's stream */
	uint64_t time;         /* the latest that was known when it was written */
	int cpu, tid;
	uint32_t order, ring;
};

struct perf {
	struct recording *recording;
	struct recording_storage *storage;
	struct input_file file;
	bool is_unfinished; /* the recorder never finished it, so no other copy is any better */
	const struct input_file *stream_part; /* stands for FILE.part if a stream was cut */
	uint64_t latest;                      /* the latest time so far */

	ARRAY(struct attribute) attributes; /* by the index of the sideband's event */
	struct map events;                  /* sample ID -> that index */
	struct map owners;      /* sample ID -> map_key(cpu, tid) that it was opened on */
	ARRAY(int) opened_tids; /* the threads that events were opened on */
	struct map build_ids;   /* a stored path -> struct build_id */
	ARRAY(uint8_t) split;   /* the pieces of a long simpleperf record */

	uint32_t trace_kind; /* of the AUXTRACE_INFO, or 0 */
	uint32_t header_version, pmu_type;
	ARRAY(struct trace_unit) units;
	ARRAY(struct hardware_id) hardware_ids;
	ARRAY(struct aux_record) aux_records;
	ARRAY(struct aux_payload) payloads;
	ARRAY(struct time_span) chunk_spans; /* by the order of AUX records */
	uint64_t first_trace_start;          /* of the ITRACE_START records, or 0 */
	bool has_trailer;
};

/* layout.c: `folder` is that of a perf.data directory, or NULL. */
MUST_CHECK struct error *perf_read_parts(struct perf *perf, const char *folder);

/* stream.c */

struct record_span {
	uint64_t start, end;
	bool open_ended;      /* the writer may have stopped anywhere */
	uint64_t checked_end; /* from here on, if it is not 0, bad bytes are simply the end */
};

MUST_CHECK struct error *perf_read_records(struct perf *perf, const struct input_file *file,
					   struct record_span span);

/* records.c: a malformed record is an ERROR_DAMAGED. */
MUST_CHECK struct error *perf_take_record(struct perf *perf, struct record *record);

/* Tells of damage that may have cost trace or sideband. */
MUST_CHECK struct error *perf_damage(struct perf *perf, const struct input_file *file,
				     uint64_t offset, const char *what);

/* The same, for what is missing because the file ends there. */
MUST_CHECK struct error *perf_cut(struct perf *perf, const struct input_file *file, uint64_t offset,
				  const char *what);

/* Turns an ERROR_DAMAGED into a note, so that reading goes on. Passes other errors, and NULL. */
MUST_CHECK struct error *perf_tolerate(struct perf *perf, struct error *error);

/* events.c */
MUST_CHECK struct error *perf_add_event(struct perf *perf, struct reader attribute,
					struct reader ids);
MUST_CHECK struct error *perf_add_sample_id(struct perf *perf, uint64_t id, uint64_t event);
MUST_CHECK struct error *perf_take_sample(struct perf *perf, struct record *record);

/* Widens the recording's span of time. */
void perf_saw_time(struct perf *perf, uint64_t time);

/* Cuts the sample ID off the end of a kernel record. */
struct origin perf_take_origin(struct perf *perf, struct record *record);

/* The attribute of the cs_etm event, or NULL. */
const struct attribute *perf_trace_attribute(const struct perf *perf);

static inline int valid_cpu(uint64_t cpu)
{
	return cpu < MAX_CPUS ? (int)cpu : UNKNOWN_ID;
}

static inline struct task_id read_task(struct reader *reader)
{
	int pid = (int)read_u32(reader);

	return (struct task_id){ pid, (int)read_u32(reader) };
}

/* features.c */
bool perf_wants_feature(uint64_t feature);
MUST_CHECK struct error *perf_take_feature(struct perf *perf, uint64_t feature, struct reader body);
MUST_CHECK struct error *perf_take_build_id(struct perf *perf, uint16_t misc, struct reader *body);
MUST_CHECK struct error *perf_keep_tracing_data(struct perf *perf, struct reader data);
MUST_CHECK struct error *perf_apply_build_ids(struct perf *perf);

/* simpleperf.c */
MUST_CHECK struct error *simpleperf_take_feature(struct perf *perf, uint64_t feature,
						 struct reader body);

/* payloads.c: replaces compressed payloads with their content. */
MUST_CHECK struct error *perf_expand_payloads(struct perf *perf);

/* trailer.c */

/* Whether a trailer's header is at `offset`. */
bool perf_is_trailer(const struct input_file *file, uint64_t offset);

/* Finds a whole trailer by its footer. */
bool perf_find_trailer(const struct input_file *file, uint64_t *start, uint64_t *end);
MUST_CHECK struct error *perf_read_trailer(struct perf *perf, const struct input_file *file,
					   uint64_t start, uint64_t end);

/* units.c */
MUST_CHECK struct error *perf_take_trace_info(struct perf *perf, struct reader *body);
MUST_CHECK struct error *perf_make_sources(struct perf *perf);

/* rings.c: numbers the rings, and sorts the AUX records and payloads by ring and offset. */
MUST_CHECK struct error *perf_sort_rings(struct perf *perf);

/* chunks.c */
MUST_CHECK struct error *perf_make_chunks(struct perf *perf);
