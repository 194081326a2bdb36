/* The one binary that a profile for an optimiser describes. */
#pragma once

#include "decode/output/job.h"
#include "decode/profile/execution.h"
#include "elf/file.h"

struct subject {
	struct job *job;
	const struct execution *execution;
	struct elf_file elf;
};

/*
 * Counts the job's inputs, and has `write` describe the binary that the options name, or else the
 * busiest that has line information. If others ran too, a note says which it was.
 */
MUST_CHECK struct error *write_subject(struct job *job,
				       struct error *(*write)(const struct subject *));

/* Notes it if the binary has no line information, which `tool` needs. */
MUST_CHECK struct error *subject_expect_lines(const struct subject *subject, const char *tool);
