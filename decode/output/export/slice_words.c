/* Words each kind of slice. */
#include "decode/output/export/slice_words.h"

#include <inttypes.h>

#include "common/text.h"
#include "decode/output/kernel_events.h"

#define NO_NAME "[unknown]"

static void word_call(const struct slice *slice, struct slice_words *words)
{
	const struct function *function = slice->function;

	words->category = function->kind == FUNCTION_INLINED ? "inlined" : "call";
	words->name = function->name;
	words->details[0] =
		(struct slice_detail){ "instructions", .number = (int64_t)slice->instructions };
	if (function->image)
		words->details[1] =
			(struct slice_detail){ "file", .text = basename(function->image->name) };
}

static struct error *word_event(const struct kernel_event *event, struct slice_words *words)
{
	size_t size;
	FILE *draft = open_memstream(&words->own_text, &size);

	TRY_ALLOC(draft);
	print_kernel_event(draft, event);
	TRY_ALLOC(fclose(draft) == 0);
	words->category = kernel_event_type(event);
	words->name = event->name;
	words->details[0] = (struct slice_detail){ "event", .text = words->own_text };
	if (event->duration != UNKNOWN_TIME)
		words->details[1] =
			(struct slice_detail){ "duration_ns", .number = (int64_t)event->duration };
	return NULL;
}

static void name_by_category(struct slice_words *words, const char *category, const char *which)
{
	snprintf(words->own_name, sizeof words->own_name, "%s: %s", category, which);
	words->category = category;
	words->name = words->own_name;
}

static void word_run(const struct slice *slice, struct slice_words *words)
{
	const struct thread *thread = slice->thread;

	words->category = "run";
	words->name = "[other]";
	if (!thread)
		return;
	words->name = thread_name_at(thread, slice->start + slice->duration) ?: NO_NAME;
	words->details[0] = (struct slice_detail){ "pid", .number = thread->pid };
	words->details[1] = (struct slice_detail){ "tid", .number = thread->tid };
}

struct error *word_slice(const struct slice *slice, struct slice_words *words)
{
	words->is_mark = !slice->duration && slice->kind != SLICE_CALL;
	switch (slice->kind) {
	case SLICE_CALL:
		word_call(slice, words);
		break;
	case SLICE_EVENT:
		return word_event(slice->event, words);
	case SLICE_EXCEPTION:
		name_by_category(words, "exception", slice->exception);
		if (slice->address == UNKNOWN_ADDRESS)
			break;
		TRY_ALLOC(words->own_text = text_format("0x%" PRIx64, slice->address));
		words->details[0] = (struct slice_detail){ "returns_to", .text = words->own_text };
		break;
	case SLICE_GAP:
		name_by_category(words, "gap", gap_reason_name(slice->reason));
		words->details[0] = (struct slice_detail){ "cause", slice->cause, .number = -1 };
		break;
	case SLICE_RUN:
		word_run(slice, words);
		break;
	}
	return NULL;
}

char *process_track_name(const struct timeline *timeline, const struct summary *summary,
			 const struct thread *thread)
{
	const char *name = thread->pid > 0 ? thread_process(thread)->name : NULL;
	struct warning warning = summary_warning(summary);

	return text_format("%s%s%s%s", name ?: NO_NAME,
			   timeline->counts_instructions ? " (1 ns = 1 instruction)" : "",
			   *warning.text ? ", " : "", warning.text);
}

const char *thread_track_name(const struct thread *thread)
{
	return thread->name ?: NO_NAME;
}

const char *cpu_remark(const struct recording *recording, int cpu)
{
	array_for_each (known, &recording->cpus)
		if (known->cpu == cpu && !known->traced)
			return known->traceable ? "not traced" : "untraceable";
	return NULL;
}

struct cpu_name cpu_track_name(const struct recording *recording, int cpu)
{
	const char *remark = cpu_remark(recording, cpu);
	struct cpu_name name;

	if (remark)
		snprintf(name.text, sizeof name.text, "CPU %d (%s)", cpu, remark);
	else
		snprintf(name.text, sizeof name.text, "CPU %d", cpu);
	return name;
}
