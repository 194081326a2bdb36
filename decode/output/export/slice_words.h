/* What a timeline calls its slices and tracks, in either of its formats. */
#pragma once

#include "decode/output/export/timeline.h"

#define MAX_SLICE_DETAILS 2
#define SLICE_NAME_SIZE 64

struct slice_detail {
	const char *key;  /* NULL after the last */
	const char *text; /* or NULL for a number */
	int64_t number;   /* negative if it is not known */
};

/* It must not move. */
struct slice_words {
	const char *category, *name;
	struct slice_detail details[MAX_SLICE_DETAILS + 1];
	bool is_mark; /* a moment. A call always has a length, even if that is 0 */
	/* Private. */
	char own_name[SLICE_NAME_SIZE];
	char *own_text;
};

/* `words` must be zeroed. Free it also after an error. */
MUST_CHECK struct error *word_slice(const struct slice *slice, struct slice_words *words);

static inline void slice_words_free(struct slice_words *words)
{
	free(words->own_text);
}

/* The caller frees it. NULL when memory is short. */
MUST_CHECK char *process_track_name(const struct timeline *timeline, const struct summary *summary,
				    const struct thread *thread);

const char *thread_track_name(const struct thread *thread);

/* "untraceable", "not traced" or NULL. */
const char *cpu_remark(const struct recording *recording, int cpu);

struct cpu_name {
	char text[SLICE_NAME_SIZE];
};

/* "CPU 1 (untraceable)" */
struct cpu_name cpu_track_name(const struct recording *recording, int cpu);
