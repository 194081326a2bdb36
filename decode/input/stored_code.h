/* Code that an input carries. */
#pragma once

#include "common/array.h"
#include "common/build_id.h"

enum code_kind {
	CODE_FILE,        /* a whole ELF file from the trailer, for the mappings that it matches */
	CODE_KERNEL_TEXT, /* live text at `address` */
	CODE_GENERATED,   /* a copy of what a process had at `address` */
	CODE_DUMP,        /* a snapshot's memory dump at `address` */
};

struct stored_code {
	enum code_kind kind;
	const char *name; /* the mapped path, "[kernel]", "[MODULE]", or the dump's file name */
	int fd;           /* -1 if it is only named, missing or empty */
	uint64_t offset, size;
	uint64_t address;
	struct build_id build_id;
	uint32_t major, minor;
	uint64_t inode;
	int source;        /* CODE_DUMP: the source whose core sees it */
	const char *space; /* CODE_DUMP: its `space=` value, or NULL */
};
