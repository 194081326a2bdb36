/* The reader of each kind of input. Each fills a zeroed recording. */
#pragma once

#include "decode/input/recording.h"

#define PERF_DIRECTORY_HEADER "data"
#define SNAPSHOT_INDEX "snapshot.ini"

/* `folder` is that of a perf.data directory, or NULL. */
MUST_CHECK struct error *perf_read(struct recording *recording, const struct input_file *file,
				   const char *folder);

/* The files of a stream. `part` is NULL if the recorder finished. */
MUST_CHECK struct error *perf_read_pair(struct recording *recording, const struct input_file *file,
					const struct input_file *part);

/* Whether the file is what `record -o -` wrote, and where that begins. */
bool stream_find(const struct input_file *file, uint64_t *start);
MUST_CHECK struct error *stream_read(struct recording *recording, const struct input_file *file,
				     uint64_t start);

MUST_CHECK struct error *snapshot_read(struct recording *recording, const char *folder,
				       const struct input_options *options);

/* Whether the folder has a snapshot.ini, in whatever letter case. */
bool is_snapshot(const char *folder);

MUST_CHECK struct error *dump_read(struct recording *recording, const struct input_file *file,
				   const struct input_options *options);
