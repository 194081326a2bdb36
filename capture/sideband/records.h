/* The layouts of the kernel's perf records, as cstrace's events have them, and making such records.
 */
#pragma once

#include "capture/output.h"
#include "common/packer.h"
#include "common/reader.h"

/* Every event has these, so that every record but a sample ends with a struct sample_id. */
#define SAMPLE_ID_FIELDS                                                                           \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct sample_id {
	int32_t pid, tid;
	uint64_t time;
	int32_t cpu;
	uint32_t reserved;
	uint64_t event;
};

/* How every sample begins: each sampled event also has PERF_SAMPLE_IP. */
struct sample_record {
	struct perf_event_header header;
	uint64_t event, ip;
	int32_t pid, tid;
	uint64_t time;
};

struct mmap2_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, inode_generation;
	uint32_t protection, flags;
	char path[];
};

struct comm_record {
	struct perf_event_header header;
	int32_t pid, tid;
	char name[];
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct task_record {
	struct perf_event_header header;
	int32_t pid, parent_pid, tid, parent_tid;
	uint64_t time;
};

/* PERF_RECORD_SWITCH_CPU_WIDE. The sample ID names the thread that goes out or comes in. */
struct switch_record {
	struct perf_event_header header;
	int32_t other_pid, other_tid;
};

struct lost_record {
	struct perf_event_header header;
	uint64_t event, count;
};

struct aux_record {
	struct perf_event_header header;
	uint64_t offset, size, flags;
};

/* Never in a file: a trailer entry on its way there, which a backlog keeps by its time. */
#define RECORD_TRAILER_ENTRY 0x10000

struct entry_record {
	struct perf_event_header header;
	uint32_t tag, size;
	uint8_t fields[];
};

/* The whole record, as one of the structures above. */
#define RECORD_AS(layout, record) ((const struct layout *)(record)->header)

static inline bool record_is_switch(const struct record *record)
{
	return record->header->type == PERF_RECORD_SWITCH ||
	       record->header->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static inline bool record_is_switch_out(const struct record *record)
{
	return record_is_switch(record) && record->header->misc & PERF_RECORD_MISC_SWITCH_OUT;
}

/* Finds the time and thread of a record of the kernel's types. A sample's `cpu` is left unknown. */
struct record record_of(const struct perf_event_header *header);

/* What follows the CPU in a sample. */
struct reader sample_fields(const struct record *sample);

/* Puts a recording's sample ID (an enum event_id) in place of the kernel's. */
void record_set_event(struct perf_event_header *header, uint64_t event);

/* Returns the record's place in `out`, for one of the two functions that end it. */
size_t record_begin(struct packer *out, uint32_t type, uint16_t misc);
void record_end(struct packer *out, size_t start);
void record_end_with_id(struct packer *out, size_t start, struct sample_id id);

/*
 * Ends the only record in `out` as one of the sideband's, sends it, and empties `out`. It has no
 * CPU, by which a reader knows that the kernel did not make it.
 */
MUST_CHECK struct error *record_send(struct packer *out, int pid, int tid, uint64_t time,
				     const struct capture_output *output);

/* Sends an entry for the trailer, of less than 64 KiB. A backlog keeps it if `time` is in its span.
 */
MUST_CHECK struct error *record_send_entry(enum trailer_tag tag, uint64_t time, const void *fields,
					   size_t size, const struct capture_output *output);
