/* The account that ends each result, for people and as JSON. */
#pragma once

#include "common/json.h"
#include "decode/flow/account.h"
#include "decode/flow/clock.h"

struct summary {
	const struct recording *recording;
	const struct account *account;
	const struct trace_clock *clock; /* NULL if only packets were listed */
	size_t inputs;                   /* that it is the total of; 0 if it is of one */
};

/* Whether all that the selected threads ran was decoded, as far as the input tells. */
static inline bool summary_is_complete(const struct summary *summary)
{
	return !summary->account->gaps && !(summary->account->completeness < 1) &&
	       !summary->recording->is_snapshot_mode && !summary->recording->windows.count;
}

struct shortfall {
	char text[80];
};

/* What a result must say of itself, such as "77.0% of the running time was decoded"; or "". */
struct shortfall summary_shortfall(const struct summary *summary);

struct warning {
	char text[128];
};

/* For a title: "INCOMPLETE: " and that, and whether the times are estimates; or "". */
struct warning summary_warning(const struct summary *summary);

/* The notes are left to the caller. */
void summary_print(const struct summary *summary, FILE *out);

/* The member "clock", which needs no account. */
void summary_clock_json(const struct summary *summary, struct json *json);

/* An object whose "type" is "account". A command that writes one object calls it "account". */
void summary_json(const struct summary *summary, struct json *json, const char *key);
