/* What gdb reads in pieces: the descriptions in XML, and the program's files. */
#pragma once

#include "decode/debug/replay.h"

/* A thread's number in the protocol, which is its ID where that is known. */
uint64_t thread_number(const struct thread *thread);

/* Each answers the request that follows "qXfer:" or "vFile:". An empty reply says it is unknown. */
MUST_CHECK struct error *answer_transfer(const struct replay *replay, const char *request,
					 struct packer *reply);

struct open_file {
	struct image_file source;
	uint8_t *copy; /* if not NULL, what gdb gets instead */
};

struct open_files {
	ARRAY(struct open_file); /* by descriptor */
};

MUST_CHECK struct error *answer_file(const struct program *program, struct open_files *files,
				     const char *request, struct packer *reply);

void open_files_free(struct open_files *files);
