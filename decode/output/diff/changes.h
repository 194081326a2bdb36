/* What the two kinds of difference share: the table of functions, and the picture. */
#pragma once

#include "decode/output/report/report.h"
#include "decode/profile/difference.h"

/* Starts both jobs, and walks them to their ends. The result lives as long as they run. */
MUST_CHECK struct error *compare_jobs(struct job *const jobs[SIDE_COUNT],
				      struct difference *difference, struct notes *notes);

/* The members "instructions", "time" and "functions"; or a table of the functions that changed. */
void write_changes(const struct report *report, const struct difference *difference,
		   const char *const labels[SIDE_COUNT]);

/* Walks both jobs' selections anew. `title` is plain text. */
MUST_CHECK struct error *draw_changes(struct job *const jobs[SIDE_COUNT], const char *title,
				      bool is_complete, FILE *picture);
