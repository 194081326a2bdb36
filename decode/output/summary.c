/* Words the account: what was decoded, by which engine, how it was timed, and each kind of gap. */
#include "decode/output/summary.h"

#include <math.h>

#include "common/advice.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/output/format.h"

#define MOST_CAUSES_SHOWN 6 /* of one reason; JSON has all */

struct shortfall summary_shortfall(const struct summary *summary)
{
	const struct account *account = summary->account;
	const char *verb = summary->recording->windows.count ? "sampled" : "decoded";
	struct shortfall shortfall = { "" };

	/* Rounded down, so that it is never 100%. */
	if (account->completeness < 1)
		snprintf(shortfall.text, sizeof shortfall.text, "%.1f%% of the running time was %s",
			 floor(account->completeness * 1000) / 10, verb);
	else if (isnan(account->completeness) && account->gaps &&
		 summary->recording->is_snapshot_mode)
		snprintf(shortfall.text, sizeof shortfall.text, "only the last moments were kept");
	else if (isnan(account->completeness) &&
		 (account->gaps || summary->recording->windows.count))
		snprintf(shortfall.text, sizeof shortfall.text,
			 "an unknown share of the running time was %s", verb);
	return shortfall;
}

struct warning summary_warning(const struct summary *summary)
{
	struct shortfall shortfall = summary_shortfall(summary);
	bool is_estimate = summary->clock && summary->clock->is_estimate;
	struct warning warning;

	snprintf(warning.text, sizeof warning.text, "%s%s%s%s",
		 *shortfall.text ? "INCOMPLETE: " : "", shortfall.text,
		 *shortfall.text && is_estimate ? "; " : "",
		 is_estimate ? "times are ESTIMATES" : "");
	return warning;
}

static void print_totals(const struct summary *summary, FILE *out)
{
	const struct account *account = summary->account;

	fprintf(out, "%s %s", summary->clock ? "decoded" : "listed the packets of",
		format_size(account->trace_bytes).text);
	if (summary->inputs)
		fprintf(out, " of %s inputs", format_count(summary->inputs).text);
	if (summary->clock)
		fprintf(out, ", %s instruction%s", format_count(account->instructions).text,
			plural(account->instructions));
	if (account->threads)
		fprintf(out, ", %s thread%s", format_count(account->threads).text,
			plural(account->threads));
	if (account->software_messages)
		fprintf(out, ", %s software message%s",
			format_count(account->software_messages).text,
			plural(account->software_messages));
	fprintf(out, "; %s gap%s\n", account->gaps ? format_count(account->gaps).text : "no",
		plural(account->gaps));
}

static void print_gap_sum(const struct gap_sum *sum, int count_width, FILE *out)
{
	fprintf(out, "  %-15s  %*s  ", gap_reason_name(sum->reason), count_width,
		format_count(sum->count).text);
	print_safely(out, sum->cause);
	if (sum->duration != UNKNOWN_TIME && sum->duration)
		fprintf(out, " (%s)", format_duration(sum->duration).text);
	else if (sum->bytes && sum->reason != GAP_WRAPPED) /* those are but what led to a sync */
		fprintf(out, " (%s of trace)", format_size(sum->bytes).text);
	if (sum->fix) {
		fputs("; ", out);
		print_safely(out, sum->fix);
	}
	fputc('\n', out);
}

static void print_gaps(const struct account *account, enum gap_reason reason, FILE *out)
{
	int count_width = (int)strlen(format_count(account->gaps).text);
	uint64_t causes = 0, unshown = 0;

	array_for_each (sum, &account->gap_sums) {
		if (sum->reason != reason)
			continue;
		if (++causes <= MOST_CAUSES_SHOWN)
			print_gap_sum(sum, count_width, out);
		else
			unshown += sum->count;
	}
	if (unshown)
		fprintf(out, "  %-15s  %*s  with %s more cause%s; " ADVICE_ALL_IN_JSON "\n",
			gap_reason_name(reason), count_width, format_count(unshown).text,
			format_count(causes - MOST_CAUSES_SHOWN).text,
			plural(causes - MOST_CAUSES_SHOWN));
}

void summary_print(const struct summary *summary, FILE *out)
{
	const struct account *account = summary->account;

	print_totals(summary, out);
	for (enum gap_reason reason = 0; reason < GAP_REASON_COUNT; reason++)
		print_gaps(account, reason, out);
	if (!summary->clock)
		return;
	if (*summary_shortfall(summary).text)
		fprintf(out, "incomplete: %s\n", summary_shortfall(summary).text);
	fprintf(out,
		"engines: fast path %s, OpenCSD %s\ntime: ", format_size(account->fast_bytes).text,
		format_size(account->opencsd_bytes).text);
	fputs(summary->inputs ? "at worst, " : "", out);
	print_safely(out, summary->clock->description);
	fputc('\n', out);
}

void summary_clock_json(const struct summary *summary, struct json *json)
{
	static const char *const methods[] = {
		[CLOCK_METHOD_NONE] = "none",         [CLOCK_METHOD_TICKS] = "ticks",
		[CLOCK_METHOD_MEASURED] = "measured", [CLOCK_METHOD_EXACT] = "exact",
		[CLOCK_METHOD_FITTED] = "fitted",
	};
	const struct trace_clock *clock = summary->clock;

	if (!clock) {
		json_null(json, "clock");
		return;
	}
	json_begin_object(json, "clock");
	json_string(json, "name", summary->recording->clock);
	json_string(json, "method", methods[clock->method]);
	json_time(json, "error", clock_tells_time(clock) ? clock->error : UNKNOWN_TIME);
	json_bool(json, "estimated", clock->is_estimate);
	json_string(json, "description", clock->description);
	json_end_object(json);
}

static void gaps_json(const struct account *account, struct json *json)
{
	json_uint(json, "gaps", account->gaps);
	json_begin_array(json, "gap_causes");
	array_for_each (sum, &account->gap_sums) {
		json_begin_object(json, NULL);
		json_string(json, "reason", gap_reason_name(sum->reason));
		json_uint(json, "count", sum->count);
		json_count_if(json, "bytes", sum->bytes, sum->bytes);
		json_time(json, "duration", sum->duration);
		json_string(json, "cause", sum->cause);
		json_string(json, "fix", sum->fix);
		json_end_object(json);
	}
	json_end_array(json);
}

void summary_json(const struct summary *summary, struct json *json, const char *key)
{
	const struct account *account = summary->account;

	json_begin_object(json, key);
	json_string(json, "type", "account");
	json_uint(json, "inputs", summary->inputs ?: 1);
	json_uint(json, "trace_bytes", account->trace_bytes);
	json_uint(json, "instructions", account->instructions);
	json_uint(json, "threads", account->threads);
	json_uint(json, "software_messages", account->software_messages);
	if (summary->clock && !isnan(account->completeness))
		json_double(json, "completeness", account->completeness);
	else
		json_null(json, "completeness");
	gaps_json(account, json);
	json_begin_object(json, "engines");
	json_uint(json, "fast", account->fast_bytes);
	json_uint(json, "opencsd", account->opencsd_bytes);
	json_end_object(json);
	summary_clock_json(summary, json);
	json_begin_array(json, "notes");
	array_for_each (line, &summary->recording->notes.lines)
		json_string(json, NULL, *line);
	array_for_each (line, &account->notes.lines)
		json_string(json, NULL, *line);
	json_end_array(json);
	json_end_object(json);
}
