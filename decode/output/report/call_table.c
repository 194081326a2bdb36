/* Splits each call's time, and shows only the parts that the recording can tell. */
#include "decode/output/report/call_table.h"

#include <inttypes.h>

#include "decode/output/kernel_events.h"

enum part {
	PART_RUNNING,
	PART_OFF_CPU,
	PART_WAITING,
	PART_ASLEEP,
	PART_COUNT,
};

struct split {
	uint64_t parts[PART_COUNT]; /* each may be UNKNOWN_TIME */
};

/* The sleeps are timed by the kernel and the call by the trace, so they may come out longer. */
static struct split split_of(const struct walk *walk, const struct call *call)
{
	const struct off_cpu *off = &call->off_cpu;
	uint64_t off_cpu = MIN(off->asleep + off->waiting + off->untold, call->duration);
	uint64_t waiting = MIN(off->waiting, off_cpu);

	if (call->duration == UNKNOWN_TIME || !walk_has(walk, KERNEL_EVENT_SLEEP))
		return (struct split){ { UNKNOWN_TIME, UNKNOWN_TIME, UNKNOWN_TIME, UNKNOWN_TIME } };
	return (struct split){ { call->duration - off_cpu, off_cpu,
				 off->untold ? UNKNOWN_TIME : waiting,
				 off->untold ? UNKNOWN_TIME : off_cpu - waiting } };
}

void json_call_table(const struct report *report, const struct walk *walk, const struct call *calls,
		     size_t count, const char *key)
{
	static const char *const keys[] = { "running", "off_cpu", "waiting", "asleep" };
	struct json *json = report->json;

	json_begin_array(json, key);
	for (size_t i = 0; i < count; i++) {
		const struct split split = split_of(walk, &calls[i]);

		json_begin_object(json, NULL);
		json_uint(json, "call", calls[i].number);
		json_string(json, "name", calls[i].function->name);
		json_thread(json, calls[i].thread);
		json_time(json, "time", calls[i].time);
		json_time(json, "duration", calls[i].duration);
		json_uint(json, "instructions", calls[i].instructions);
		for (enum part part = 0; part < PART_COUNT; part++)
			json_time(json, keys[part], split.parts[part]);
		json_end_object(json);
	}
	json_end_array(json);
}

struct layout {
	int label, number, start, instructions;
	bool has_part[PART_COUNT];
};

static struct unit_text format_start(uint64_t time)
{
	struct unit_text start;

	snprintf(start.text, sizeof start.text, "%" PRIu64 ".%09" PRIu64,
		 (uint64_t)(time / NS_PER_SECOND), (uint64_t)(time % NS_PER_SECOND));
	return start;
}

static struct layout lay_out(const struct walk *walk, const struct call *calls, size_t count,
			     const char *const *labels)
{
	struct layout layout = { .number = strlen("call") };
	bool is_told = true, has_switches = false;

	for (size_t i = 0; i < count; i++) {
		const struct split split = split_of(walk, &calls[i]);

		layout.label = MAX(layout.label, labels ? (int)strlen(labels[i]) + 1 : 0);
		layout.number = MAX(layout.number, snprintf(NULL, 0, "%" PRIu64, calls[i].number));
		layout.start = MAX(layout.start, (int)strlen(format_start(calls[i].time).text));
		layout.instructions = MAX(layout.instructions,
					  count_width(calls[i].instructions, "instructions"));
		has_switches = split.parts[PART_RUNNING] != UNKNOWN_TIME;
		is_told &= split.parts[PART_ASLEEP] != UNKNOWN_TIME;
	}
	layout.has_part[PART_RUNNING] = has_switches;
	layout.has_part[PART_OFF_CPU] = has_switches && !is_told;
	layout.has_part[PART_WAITING] = layout.has_part[PART_ASLEEP] = is_told;
	return layout;
}

void print_call_table(const struct report *report, const struct walk *walk,
		      const struct call *calls, size_t count, const char *const *labels)
{
	static const char *const headings[] = { "running", "off CPU", "waiting", "asleep" };
	const struct layout layout = lay_out(walk, calls, count, labels);
	FILE *out = report->out;

	fprintf(out, "%*s%*s  ", layout.label, "", layout.number, "call");
	if (report->has_times)
		fprintf(out, "%*s  %*s  ", layout.start, "start", DURATION_WIDTH, "time");
	for (enum part part = 0; part < PART_COUNT; part++)
		if (layout.has_part[part])
			fprintf(out, "%*s  ", DURATION_WIDTH, headings[part]);
	fprintf(out, "%*s  thread\n", layout.instructions, "instructions");
	for (size_t i = 0; i < count; i++) {
		const struct split split = split_of(walk, &calls[i]);

		fprintf(out, "%-*s%*" PRIu64 "  ", layout.label, labels ? labels[i] : "",
			layout.number, calls[i].number);
		if (report->has_times)
			fprintf(out, "%*s  %*s  ", layout.start, format_start(calls[i].time).text,
				DURATION_WIDTH, format_duration(calls[i].duration).text);
		for (enum part part = 0; part < PART_COUNT; part++)
			if (layout.has_part[part])
				fprintf(out, "%*s  ", DURATION_WIDTH,
					split.parts[part] ? format_duration(split.parts[part]).text
							  : "-");
		fprintf(out, "%*s  ", layout.instructions,
			format_count(calls[i].instructions).text);
		print_thread(out, calls[i].thread);
		putc('\n', out);
	}
}
