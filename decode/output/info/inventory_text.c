/* The inventory for people: a few facts, then a short table for each kind of thing. */
#include "common/advice.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/flow/sideband_gaps.h"
#include "decode/output/info/inventory.h"

#define MOST_THREADS 15 /* JSON has all */
#define MOST_BINARIES 40
#define LABEL_WIDTH 12
#define WIDEST_NAME 48
#define SHORT_BUILD_ID 8 /* digits */

static void print_padded(FILE *out, const char *text, size_t width)
{
	size_t used = print_safely(out, text);

	fprintf(out, "%*s", (int)(width - MIN(used, width)) + 2, "");
}

static void print_label(FILE *out, const char *label)
{
	fputs("  ", out);
	print_padded(out, label, LABEL_WIDTH);
}

static void print_fact(FILE *out, const char *label, const char *value)
{
	print_label(out, label);
	print_safely(out, value);
	fputc('\n', out);
}

static void print_trace(const struct inventory *inventory, FILE *out)
{
	const struct recording *recording = inventory->recording;

	print_label(out, "trace");
	if (!recording->chunks.count) {
		fputs(recording->sources.count ? "none was stored\n" : "no CoreSight trace\n", out);
		return;
	}
	fprintf(out, "%s in %s chunk%s", format_size(recording->trace_bytes).text,
		format_count(recording->chunks.count).text, plural(recording->chunks.count));
	if (inventory->truncated_chunks)
		fprintf(out, " (%s truncated)", format_count(inventory->truncated_chunks).text);
	if (recording->windows.count)
		fprintf(out, ", sampled in %s window%s",
			format_count(recording->windows.count).text,
			plural(recording->windows.count));
	if (recording->kind == INPUT_PERF_DATA)
		fputs(recording->traces_kernel ? ", with the kernel" : ", user space only", out);
	fputs(recording->is_snapshot_mode ? ", the last moments only\n" : "\n", out);
}

static void print_head(const struct inventory *inventory, FILE *out)
{
	const struct recording *recording = inventory->recording;

	print_safely(out, recording->path);
	fprintf(out, ": %s\n", input_kind_name(recording->kind));
	array_for_each (fact, &recording->facts)
		print_fact(out, fact->key, fact->value);
	array_for_each (filter, &recording->filters)
		print_fact(out, "filter", *filter);
	print_trace(inventory, out);
	if (recording->kind == INPUT_PERF_DATA) {
		print_label(out, "sideband");
		fprintf(out, "%s record%s", format_count(recording->records).text,
			plural(recording->records));
		if (recording->has_times)
			fprintf(out, " over %s, on the clock %s\n",
				format_duration(recording->end - recording->start).text,
				recording->clock);
		else
			fputs(", without times\n", out);
	}
	if (recording->chunks.count)
		print_fact(out, "time", inventory->clock.description);
}

static void print_sources(const struct recording *recording, FILE *out)
{
	const char *options[MOST_SOURCE_OPTIONS];
	size_t width = 0;

	array_for_each (source, &recording->sources)
		width = MAX(width, MIN(strlen(source->name), WIDEST_NAME));
	fputs(recording->sources.count ? "\nsources\n" : "", out);
	array_for_each (source, &recording->sources) {
		/* A dump's configuration is only assumed. */
		size_t count = recording->kind == INPUT_DUMP ? 0 : source_options(source, options);

		fprintf(out, "  %2td  ", source - recording->sources.items);
		print_padded(out, source->name, width);
		fprintf(out, "%-5s  trace ID 0x%02x", protocol_name(source->protocol),
			source->trace_id);
		for (size_t i = 0; i < count; i++)
			fprintf(out, "%s%s", i ? ", " : "  ", options[i]);
		fputc('\n', out);
	}
}

static bool same_text(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "") == 0;
}

static bool are_alike(const struct recorded_cpu *a, const struct recorded_cpu *b)
{
	return a->traceable == b->traceable && a->traced == b->traced &&
	       same_text(a->core, b->core) && same_text(a->sink, b->sink);
}

static void print_cpu_group(const struct recorded_cpu *cpu, const struct cpu_list *group, FILE *out)
{
	print_label(out, cpu_list_format(group).text);
	fputs(cpu->traced ? "traced" : cpu->traceable ? "not traced" : "no trace unit", out);
	if (cpu->sink) {
		fputs(" into ", out);
		print_safely(out, cpu->sink);
	}
	if (cpu->core) {
		fputs(" (", out);
		print_safely(out, cpu->core);
		fputc(')', out);
	}
	fputc('\n', out);
}

static void print_cpus(const struct recording *recording, FILE *out)
{
	struct cpu_list shown = { 0 };

	fputs(recording->cpus.count ? "\nCPUs\n" : "", out);
	array_for_each (cpu, &recording->cpus) {
		struct cpu_list group = { 0 };

		if (cpu_list_has(&shown, cpu->cpu))
			continue;
		array_for_each (other, &recording->cpus) {
			if (!are_alike(cpu, other))
				continue;
			cpu_list_add(&group, other->cpu);
			cpu_list_add(&shown, other->cpu);
		}
		print_cpu_group(cpu, &group, out);
	}
}

static void print_thread(const struct thread_entry *entry, FILE *out)
{
	const struct thread *thread = entry->thread;
	bool has_time = entry->run_time != UNKNOWN_TIME;

	if (thread->pid == UNKNOWN_ID)
		fprintf(out, "  %7s  %7d  ", "?", thread->tid);
	else
		fprintf(out, "  %7d  %7d  ", thread->pid, thread->tid);
	if (has_time) {
		print_padded(out, thread->name ?: "?", strlen("fifteen-letters"));
		fprintf(out, "%9s", format_duration(entry->run_time).text);
	} else {
		print_safely(out, thread->name ?: "?");
	}
	if (entry->cpus)
		fprintf(out, "  on %s", cpu_list_format(entry->cpus).text);
	fputc('\n', out);
}

static void print_threads(const struct inventory *inventory, FILE *out)
{
	size_t shown = 0, traced = 0, others = 0;

	array_for_each (entry, &inventory->threads) {
		traced += entry->may_be_traced;
		others += !entry->may_be_traced;
		if (!entry->may_be_traced || shown == MOST_THREADS)
			continue;
		if (!shown++)
			fprintf(out, "\nthreads\n  %7s  %7s  %s\n", "pid", "tid",
				entry->run_time == UNKNOWN_TIME ? "name"
								: "name                   ran");
		print_thread(entry, out);
	}
	if (traced > shown)
		fprintf(out, "  and %s more; " ADVICE_ALL_IN_JSON "\n",
			format_count(traced - shown).text);
	if (shown && others)
		fprintf(out, "  %s other%s: not selected, or never on a traced CPU\n",
			format_count(others).text, plural(others));
}

static void print_events(const struct inventory *inventory, FILE *out)
{
	const struct sideband *sideband = inventory->recording->sideband;

	fputs(sideband_counts(sideband).samples ? "\nevents\n" : "", out);
	for_each_nth (event, sideband_nth_event, sideband) {
		uint64_t count = inventory->sample_counts[event->index];

		if (!count)
			continue;
		fprintf(out, "  %11s  ", format_count(count).text);
		if (event->name)
			print_safely(out, event->name);
		else
			fprintf(out, "type %u, config %#llx", event->type,
				(unsigned long long)event->config);
		fputc('\n', out);
	}
}

static void print_losses(const struct recording *recording, FILE *out)
{
	static const struct {
		enum loss_cause cause;
		const char *meaning;
	} causes[] = {
		{ LOSS_DRAIN, "tracing stopped while the sink was emptied" },
		{ LOSS_SINK_BUSY, "the sink could not take the trace" },
		{ LOSS_HOTPLUG, "a CPU came online, and was not traced at once" },
		{ LOSS_WRITE, "the recorder could not write the trace" },
		{ LOSS_OVERLAP, "an unprivileged user's threads shared a sink" },
		{ LOSS_RING_FULL, "a TRBE's ring was not read in time" },
		{ LOSS_TRBE_STOP, "a TRBE stopped until its interrupt was served" },
		{ LOSS_UNFINISHED, "the recording breaks off" },
		{ LOSS_NOT_STORED, "trace was made, but is not in the input" },
		{ LOSS_DAMAGED_FILE, "the file is cut or corrupt" },
	};
	const char *heading = "\nlosses\n";

	for (size_t i = 0; i < COUNT_OF(causes); i++) {
		struct loss_sum sum = sum_losses(recording, causes[i].cause);

		if (!sum.count)
			continue;
		fputs(heading, out);
		heading = "";
		print_label(out, loss_cause_name(causes[i].cause));
		fprintf(out, "%5s  %s", format_count(sum.count).text, causes[i].meaning);
		if (sum.bytes)
			fprintf(out, " (%s)", format_size(sum.bytes).text);
		else if (sum.time && recording->has_times)
			fprintf(out, " (%s)", format_duration(sum.time).text);
		fputc('\n', out);
	}
}

static void print_binary(const struct image *image, size_t width, FILE *out)
{
	fprintf(out, "  %-7s  ", image_state_name(image->state));
	if (image->state == IMAGE_WRONG) {
		print_safely(out, image->problem);
	} else if (image->state == IMAGE_MISSING && image->build_id.size) {
		print_padded(out, image->name, width);
		fprintf(out, "build ID %.*s", SHORT_BUILD_ID,
			build_id_format(&image->build_id).text);
	} else if (image->state == IMAGE_MISSING || strcmp(image->found_at, image->name) == 0) {
		print_safely(out, image->name);
	} else {
		print_padded(out, image->name, width);
		fputs("from ", out);
		print_safely(out, image->found_at);
	}
	fputc('\n', out);
}

/* Each different fix once, for the few that are shown. */
static void print_fixes(const struct image *const *shown, size_t count, FILE *out)
{
	for (size_t i = 0; i < count; i++) {
		bool is_new = shown[i]->state != IMAGE_FOUND && shown[i]->fix;
		size_t others = 0;

		for (size_t earlier = 0; is_new && earlier < i; earlier++)
			is_new = !same_text(shown[earlier]->fix, shown[i]->fix);
		if (!is_new)
			continue;
		fputs("  for ", out);
		print_safely(out, shown[i]->name);
		for (size_t later = i + 1; later < count; later++)
			others += shown[later]->state != IMAGE_FOUND &&
				  same_text(shown[later]->fix, shown[i]->fix);
		if (others)
			fprintf(out, " and %zu more", others);
		fputs(": ", out);
		print_safely(out, shown[i]->fix);
		fputc('\n', out);
	}
}

static void print_binaries(const struct inventory *inventory, FILE *out)
{
	static const enum image_state order[] = { IMAGE_WRONG, IMAGE_MISSING, IMAGE_FOUND };
	const struct image *shown[MOST_BINARIES];
	size_t count = 0, found = 0, width = 0, all = inventory->binaries.count;

	for (size_t i = 0; i < COUNT_OF(order); i++) {
		array_for_each (image, &inventory->binaries) {
			if ((*image)->state != order[i])
				continue;
			found += order[i] == IMAGE_FOUND;
			if (count < MOST_BINARIES)
				shown[count++] = *image;
			width = MAX(width, MIN(strlen((*image)->name), WIDEST_NAME));
		}
	}
	if (!all) {
		if (inventory->recording->chunks.count && inventory->runs_code)
			fputs("\nbinaries: the input names none\n  " ADVICE_TRY_IMAGE "\n", out);
		return;
	}
	fprintf(out, "\nbinaries: %s of %s found\n", format_count(found).text,
		format_count(all).text);
	for (size_t i = 0; i < count; i++)
		print_binary(shown[i], width, out);
	if (all > count)
		fprintf(out, "  and %s more; " ADVICE_ALL_IN_JSON "\n",
			format_count(all - count).text);
	print_fixes(shown, count, out);
}

void inventory_print(const struct inventory *inventory, FILE *out)
{
	print_head(inventory, out);
	print_sources(inventory->recording, out);
	print_cpus(inventory->recording, out);
	print_threads(inventory, out);
	print_events(inventory, out);
	print_losses(inventory->recording, out);
	print_binaries(inventory, out);
}
