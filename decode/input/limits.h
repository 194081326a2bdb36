/* The most that an input may hold. Each is far above real use; docs/inputs.md lists them. */
#pragma once

#include "common/base.h"

#define MAX_SPOOL_SIZE (256 * GIB)       /* piped or decompressed data */
#define MAX_EXPANSION 1000               /* decompressed bytes for each compressed one */
#define FREE_TRACE_EXPANSION (256 * MIB) /* of compressed trace, before that ratio counts */
#define MAX_SECTION_SIZE (256 * MIB)     /* metadata that is read whole, such as kernel symbols */
#define MAX_RECORDS 200000000
#define MAX_EVENTS 65536
#define MAX_SAMPLE_IDS (16 * MIB)
#define MAX_DATA_FILES 500 /* in a perf.data directory */
#define MAX_SOURCES 4096
#define MAX_KERNEL_SEGMENTS 4096

#define MAX_INI_BYTES (64 * MIB) /* of all the .ini files of a snapshot together */
#define MAX_INI_LINES 200000     /* of one */
#define MAX_DEVICES 4096
#define MAX_BUFFERS 256
#define MAX_BUFFER_FILES 64
#define MAX_DUMPS 262144 /* counted once for each source that sees them */
