/* The parts of a perf.data file around its records: the header before, and the features after. */
#pragma once

#include "capture/sideband/events.h"
#include "common/build_id.h"
#include "common/place.h"

/* All of it must outlive the writer. */
struct writer_setup {
	/* Empty, seekable files, open for reading and writing; or a stream's. They stay the
	 * caller's. */
	struct named_file file, spool;
	const struct trace_description *trace;
	const struct event_list *events;
	char *const *command_line; /* the recorder's own, ending with NULL; or NULL */
};

/* The header, which says that there is no data yet, the sample IDs and the attributes. */
void pack_file_header(struct packer *out, const struct writer_setup *setup);

void pack_build_id_entry(struct packer *out, const char *path, const struct build_id *id,
			 bool in_kernel);

/* Writes the features at `*offset`, and moves that past them. */
MUST_CHECK struct error *write_features(const struct writer_setup *setup,
					const struct packer *build_ids, struct chunk_chain chunks,
					uint64_t *offset, uint64_t *feature_bits);
