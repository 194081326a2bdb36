/*
 * Writes one perf.data file with cstrace's trailer. Between calls the file and its spool are
 * always a recording that decodes, up to the last flush.
 */
#pragma once

#include "capture/writer/sections.h"
#include "capture/writer/spool.h"

struct writer;

MUST_CHECK struct error *writer_open(const struct writer_setup *setup, struct writer **writer);

MUST_CHECK struct error *writer_add_record(struct writer *writer, const struct record *record);

/* A large chunk is flushed at once. */
MUST_CHECK struct error *writer_add_chunk(struct writer *writer, const struct trace_chunk *chunk);

/* Puts all that was added into the files, and the data's size into the header. */
MUST_CHECK struct error *writer_flush(struct writer *writer);

/* Tells perf that all records so far are older than those after the next round. Also flushes. */
MUST_CHECK struct error *writer_end_round(struct writer *writer);

/* These two may be used from any thread. capture/writer/entries.h fills the spool. */
struct spool *writer_spool(struct writer *writer);
MUST_CHECK struct error *writer_add_build_id(struct writer *writer, const char *path,
					     const struct build_id *id, bool in_kernel);

/*
 * Adds perf's last sections and the trailer, after which the spool is not needed. It may be called
 * after a failed write. If it fails itself, the file still decodes together with the spool.
 */
MUST_CHECK struct error *writer_finish(struct writer *writer);

/* Accepts NULL. */
void writer_free(struct writer *writer);
