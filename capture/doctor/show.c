/* A diagnosis as a report for an 80-column terminal, and as one JSON object. */
#include "capture/topology/show.h"

#include "capture/doctor/doctor.h"
#include "common/text.h"

#define WIDTH 80
#define VERDICT_WIDTH 9
#define CHECK_WIDTH 16
#define MARGIN (VERDICT_WIDTH + CHECK_WIDTH)

static const char *const verdict_names[] = {
	[VERDICT_OK] = "ok",
	[VERDICT_NOTE] = "note",
	[VERDICT_WARNING] = "warning",
	[VERDICT_ERROR] = "error",
};

static const char *const check_names[] = {
	[CHECK_HARDWARE] = "hardware",
	[CHECK_KERNEL] = "kernel",
	[CHECK_DEVICE_TREE] = "device-tree",
	[CHECK_PATHS] = "paths",
	[CHECK_AUTHENTICATION] = "authentication",
	[CHECK_CPUS] = "cpus",
	[CHECK_PERMISSIONS] = "permissions",
	[CHECK_LOCKED_MEMORY] = "locked-memory",
	[CHECK_SINKS] = "sinks",
	[CHECK_BUFFER] = "buffer",
	[CHECK_TRACE_IDS] = "trace-ids",
	[CHECK_CONTEXT_IDS] = "context-ids",
	[CHECK_TIMESTAMPS] = "timestamps",
	[CHECK_IDLE] = "idle",
	[CHECK_SELF_TEST] = "self-test",
};

/* Starts at the margin. A word wider than the page is split only when it fills `word`. */
static void write_wrapped(FILE *out, const char *text)
{
	for (size_t column = MARGIN; *text; text += strspn(text, " ")) {
		char word[PATH_MAX] = "";
		size_t length = MIN(strcspn(text, " "), sizeof word - 1);

		if (column > MARGIN && column + 1 + length > WIDTH) {
			fprintf(out, "\n%*s", MARGIN, "");
			column = MARGIN;
		}
		if (column > MARGIN)
			column += fprintf(out, " ");
		column += print_safely(out, memcpy(word, text, length));
		text += length;
	}
	fputc('\n', out);
}

static void show_finding(FILE *out, const struct finding *finding)
{
	fprintf(out, "%-*s%-*s", VERDICT_WIDTH, verdict_names[finding->verdict], CHECK_WIDTH,
		check_names[finding->check]);
	write_wrapped(out, finding->message);
	if (!finding->fix)
		return;
	fprintf(out, "%*s", MARGIN, "fix: ");
	/* A command stays on one line, so that it can be copied. */
	if (strstr(finding->fix, "sudo ")) {
		print_safely(out, finding->fix);
		fputc('\n', out);
	} else {
		write_wrapped(out, finding->fix);
	}
}

void diagnosis_show_text(FILE *out, const struct diagnosis *diagnosis,
			 const struct topology *topology)
{
	array_for_each (finding, &diagnosis->findings)
		show_finding(out, finding);
	if (diagnosis_is_good(diagnosis))
		fprintf(out, "\nReady; try: cstrace record --cpus %s -- COMMAND\n",
			cpu_list_format(&topology->traceable).text);
	else if (diagnosis->findings.items[0].check != CHECK_HARDWARE)
		fputs("\nNot ready: fix the first error, and run cstrace doctor again.\n", out);
}

void diagnosis_show_json(FILE *out, const struct diagnosis *diagnosis,
			 const struct topology *topology)
{
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	json_bool(&json, "ready", diagnosis_is_good(diagnosis));
	json_cpus(&json, "traceable_cpus", &topology->traceable);
	json_begin_array(&json, "findings");
	array_for_each (finding, &diagnosis->findings) {
		json_begin_object(&json, NULL);
		json_string(&json, "check", check_names[finding->check]);
		json_string(&json, "verdict", verdict_names[finding->verdict]);
		json_string(&json, "message", finding->message);
		json_string(&json, "fix", finding->fix);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}
