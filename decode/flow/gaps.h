/* Words each gap's cause and fix, and sums the gaps for the account. */
#pragma once

#include "decode/flow/account.h"
#include "decode/flow/engine/piece.h"

/* Zeroed but for `recording`, it is empty. */
struct gap_table {
	const struct recording *recording;
	struct map rows;          /* by what the wording depends on; owns the texts */
	struct map rows_by_cause; /* by the address of the cause */
};

void gap_table_free(struct gap_table *table);

/* Each sets the gap's reason, cause and fix. */
MUST_CHECK struct error *gap_of_trace_error(struct gap_table *table, enum trace_error trace_error,
					    int source, const struct mapping *mapping,
					    struct gap *gap);
MUST_CHECK struct error *gap_of_no_code(struct gap_table *table, const struct mapping *mapping,
					const struct thread *thread, struct gap *gap);
MUST_CHECK struct error *gap_of_loss(struct gap_table *table, const struct loss *loss,
				     struct gap *gap);
MUST_CHECK struct error *gap_of_untraced_run(struct gap_table *table, const struct run *run,
					     struct gap *gap);
MUST_CHECK struct error *gap_of_stray(struct gap_table *table, const struct stray *stray,
				      struct gap *gap);

/* Counts a gap that one of the above worded. */
void gap_table_count(struct gap_table *table, const struct gap *gap);

/* Sets the account's gaps and their sums. The texts stay the table's. */
MUST_CHECK struct error *gap_table_sum(const struct gap_table *table, struct account *account);
