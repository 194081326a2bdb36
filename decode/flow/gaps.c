/* A cause is worded once, and then found again by a key. */
#include "decode/flow/gaps.h"

#include <inttypes.h>

#include "common/advice.h"
#include "common/frames.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/flow/engine/opencsd_tree.h"
#include "decode/flow/sideband_gaps.h"
#include "decode/flow/stream/source.h"
#include "decode/image/spaces/view.h"

enum topic {
	TOPIC_TRACE_ERROR,
	TOPIC_NO_CODE,
	TOPIC_AMBIGUOUS_CODE,
	TOPIC_LOSS,
	TOPIC_UNTRACED_RUN,
	TOPIC_STRAY,
	TOPIC_RETURN_STACK,
};

#define NO_IMAGE_INDEX UINT32_MAX

const char *gap_reason_name(enum gap_reason reason)
{
	static const char *const names[GAP_REASON_COUNT] = {
		[GAP_WRAPPED] = "wrapped",   [GAP_OVERFLOW] = "overflow",
		[GAP_LOST] = "lost",         [GAP_UNTRACEABLE_CPU] = "untraceable-cpu",
		[GAP_NO_IMAGE] = "no-image", [GAP_WRONG_IMAGE] = "wrong-image",
		[GAP_DAMAGED] = "damaged",   [GAP_SKIPPED] = "skipped",
	};

	return names[reason];
}

/* The gap to be worded, and what its wording depends on. */
struct wording {
	struct gap_table *table;
	uint64_t key;
	struct gap *gap;
};

static struct wording wording_of(struct gap_table *table, enum topic topic, uint32_t kind,
				 uint32_t subject, struct gap *gap)
{
	return (struct wording){ table, map_key(topic << 24 | (kind & 0xffffff), subject), gap };
}

static void free_row(struct gap_sum **row)
{
	if (*row)
		free((char *)(*row)->cause);
	free(*row);
}

PRINTF_LIKE(4, 5)
static struct error *word(struct wording wording, enum gap_reason reason, const char *fix,
			  const char *format, ...)
{
	struct gap_table *table = wording.table;
	struct map_entry *entry = map_add(&table->rows, wording.key);

	TRY_ALLOC(entry);
	if (!entry->pointer) {
		CLEANUP(free_row) struct gap_sum *row = calloc(1, sizeof *row);

		TRY_ALLOC(row);
		char *cause = TEXT_OF_ARGUMENTS(format);

		TRY_ALLOC(cause);
		*row = (struct gap_sum){ reason, cause, fix, .duration = UNKNOWN_TIME };
		struct map_entry *by_cause = map_add(&table->rows_by_cause, (uintptr_t)cause);

		TRY_ALLOC(by_cause);
		by_cause->pointer = entry->pointer = TAKE(row);
	}
	const struct gap_sum *row = entry->pointer;

	wording.gap->reason = row->reason;
	wording.gap->cause = row->cause;
	wording.gap->fix = row->fix;
	return NULL;
}

static const char *contradiction(enum trace_error trace_error)
{
	switch (trace_error) {
	case TRACE_ERROR_NOT_TAKEN:
		return "an unconditional branch was not taken";
	case TRACE_ERROR_ZEROS:
		return "execution ran through zeros";
	case TRACE_ERROR_MISSED_BRANCH:
		return "execution passed a branch that the trace does not have";
	case TRACE_ERROR_NO_TARGET:
		return "an indirect branch has no target in the trace";
	default:
		return "the trace goes where no branch leads";
	}
}

static struct error *word_contradiction(struct wording wording, enum trace_error trace_error,
					const struct image *image)
{
	const char *fix = ADVICE_RIGHT_BINARY;

	if (image && image->is_kernel)
		fix = ADVICE_PATCHED_KERNEL;
	else if (image && image->verified && wording.table->recording->kind == INPUT_PERF_DATA)
		fix = "the code was changed in memory, or the trace is corrupt";
	return word(wording, GAP_WRONG_IMAGE, fix, "the trace contradicts %s: %s",
		    image ? image->name : "the code", contradiction(trace_error));
}

static const struct image *image_of(const struct mapping *mapping)
{
	return mapping && mapping->region ? mapping->region->image : NULL;
}

/* Against a sink that fills up. It names only what was not tried, and can be. */
static const char *advise_on_room(const struct recording *recording)
{
	bool can_grow = !recording_fact(recording, FACT_FIXED_BUFFER);

	if (recording->is_snapshot_mode)
		return can_grow ? ADVICE_MORE_HISTORY : ADVICE_LARGER_SINK;
	if (recording_fact(recording, FACT_PAUSED_DRAINS) ||
	    sideband_pause_before(recording->sideband, UNKNOWN_TIME))
		return can_grow ? ADVICE_LARGER_BUFFER : ADVICE_TRACE_LESS;
	return can_grow ? ADVICE_LARGER_BUFFER_OR_PAUSE : ADVICE_PAUSE;
}

/* With the return stack on, most returns have no address. Nothing else in the trace tells of it. */
static bool hints_at_return_stack(const struct recording *recording, const struct source *source,
				  const struct mapping *mapping, uint64_t address)
{
	if (recording->kind == INPUT_PERF_DATA || !source->config_is_assumed || !mapping)
		return false;
	uint64_t offset = address - mapping->start;

	return offset % A64_SIZE || offset + A64_SIZE > mapping->region->size ||
	       a64_classify(mapping->region->bytes + offset).kind != A64_BRANCH || /* AArch32 */
	       a64_classify(mapping->region->bytes + offset).ending == ENDING_RETURN;
}

struct error *gap_of_trace_error(struct gap_table *table, enum trace_error trace_error, int source,
				 const struct mapping *mapping, struct gap *gap)
{
	const struct source *from = &table->recording->sources.items[source];
	const struct image *image = image_of(mapping);
	struct wording once = wording_of(table, TOPIC_TRACE_ERROR, trace_error, 0, gap);
	struct wording by_source = wording_of(table, TOPIC_TRACE_ERROR, trace_error, source, gap);

	if (trace_error == TRACE_ERROR_NO_TARGET &&
	    hints_at_return_stack(table->recording, from, mapping, gap->address))
		return word(
			wording_of(table, TOPIC_RETURN_STACK, 0, 0, gap), GAP_DAMAGED,
			table->recording->kind == INPUT_DUMP
				? ADVICE_RETURN_STACK
				: "give the trace unit's TRCCONFIGR in its .ini file",
			"returns have no target in the trace: the return stack was probably on");
	switch (trace_error) {
	case TRACE_ERROR_WRAPPED:
		return word(once, GAP_WRAPPED, advise_on_room(table->recording),
			    table->recording->is_snapshot_mode ? "only the last moments were kept"
							       : "the sink overwrote older trace");
	case TRACE_ERROR_TRUNCATED:
		return word(once, GAP_LOST, ADVICE_LARGER_BUFFER,
			    "the kernel had no room for the end of a chunk");
	case TRACE_ERROR_OVERFLOW:
		return word(by_source, GAP_OVERFLOW, ADVICE_TRACE_LESS, "the FIFO of %s overflowed",
			    from->name);
	case TRACE_ERROR_DISCARDED:
		return word(by_source, GAP_LOST, NULL, "%s discarded trace as it stopped",
			    from->name);
	case TRACE_ERROR_NO_PATH:
		return word(by_source, GAP_LOST, "record with Q elements off",
			    "%s gave only a count of instructions, not their path", from->name);
	case TRACE_ERROR_BAD_PACKET:
		return word(by_source, GAP_DAMAGED,
			    "check that the registers and the protocol are those of the capture",
			    "invalid packets from %s (trace ID 0x%02x)", from->name,
			    from->trace_id);
	case TRACE_ERROR_UNSUPPORTED:
		return word(by_source, GAP_LOST,
			    from->protocol == PROTOCOL_ITM ||
					    (source_has_return_stack(from) && from->etm4.idr[8])
				    ? "build with OpenCSD 1.7.1 or newer"
				    : "record without data or conditional tracing",
			    "OpenCSD %s cannot decode the %s trace of %s", ocsd_get_version_str(),
			    protocol_name(from->protocol), from->name);
	default:
		return word_contradiction(wording_of(table, TOPIC_TRACE_ERROR, trace_error,
						     image ? image->index : NO_IMAGE_INDEX, gap),
					  trace_error, image);
	}
}

struct error *gap_of_no_code(struct gap_table *table, const struct mapping *mapping,
			     const struct thread *thread, struct gap *gap)
{
	const struct image *image = image_of(mapping);
	bool in_kernel = gap->address >> 63 && table->recording->kind == INPUT_PERF_DATA;
	bool has_thread = thread->pid != UNKNOWN_ID || table->recording->kind != INPUT_PERF_DATA;
	struct wording wording = wording_of(table, TOPIC_NO_CODE,
					    image       ? 0
					    : in_kernel ? 1
							: 2 + has_thread,
					    image ? image->index : NO_IMAGE_INDEX, gap);

	if (mapping == &ambiguous_mapping)
		return word(
			wording_of(table, TOPIC_AMBIGUOUS_CODE, 0, 0, gap), GAP_NO_IMAGE, NULL,
			"some code was replaced by other code, and the trace's times cannot tell which of them ran");
	if (image && image->state != IMAGE_FOUND)
		return word(wording, image->state == IMAGE_WRONG ? GAP_WRONG_IMAGE : GAP_NO_IMAGE,
			    image->fix, "%s", image->problem);
	if (image)
		return word(wording, GAP_NO_IMAGE, ADVICE_WHOLE_FILE,
			    "%s has no code at some traced addresses", image->name);
	if (in_kernel)
		return word(wording, GAP_NO_IMAGE, ADVICE_KERNEL_CODE,
			    "no code for some of the kernel's addresses");
	return word(wording, GAP_NO_IMAGE, ADVICE_PLACE_CODE,
		    has_thread ? "no code is known at some traced addresses"
			       : "an unknown process ran at addresses whose code nothing tells");
}

/* With the figures of the recorder's last line. The gaps' own time is that of the threads that ran.
 */
static struct error *word_drains(struct wording wording)
{
	struct loss_sum drains = { 0 };

	if (!map_find(&wording.table->rows, wording.key))
		drains = sum_losses(wording.table->recording, LOSS_DRAIN);
	if (!drains.count)
		return word(wording, GAP_LOST, NULL,
			    "threads ran while the sink was being drained in a pause");
	return word(wording, GAP_LOST, advise_on_room(wording.table->recording),
		    "threads ran while the sink was being drained, which took %s in %s drain%s",
		    format_duration(drains.time).text, format_count(drains.count).text,
		    plural(drains.count));
}

struct error *gap_of_loss(struct gap_table *table, const struct loss *loss, struct gap *gap)
{
	bool is_damage = loss->cause == LOSS_DAMAGED_FILE;
	struct wording wording =
		wording_of(table, TOPIC_LOSS, loss->cause, is_damage ? loss->offset : 0, gap);

	switch (loss->cause) {
	case LOSS_DRAIN:
		return word_drains(wording);
	case LOSS_SKIPPED:
		return word(wording, GAP_SKIPPED, NULL, "between two windows of sampling");
	case LOSS_OVERLAP:
		return word(
			wording, GAP_LOST, ADVICE_ONE_THREAD,
			"an unprivileged user's threads shared a sink, so the kernel may have lost or repeated their trace");
	case LOSS_SINK_BUSY:
		return word(wording, GAP_LOST, ADVICE_FREE_THE_SINK,
			    "trace was lost because the sink was busy or the buffer full");
	case LOSS_RING_FULL:
		return word(wording, GAP_LOST, advise_on_room(table->recording),
			    "a TRBE stopped, because its ring was not read in time");
	case LOSS_TRBE_STOP:
		return word(
			wording, GAP_LOST, advise_on_room(table->recording),
			"a TRBE reached its watermark, and traced nothing until its interrupt was served");
	case LOSS_UNFINISHED:
		return word(
			wording, GAP_DAMAGED, ADVICE_END_CLEANLY,
			"the recording breaks off, as when the recorder is killed or loses its disk or its connection");
	case LOSS_HOTPLUG:
		return word(wording, GAP_LOST, "keep CPUs online while recording",
			    "a CPU ran before its tracing was restarted");
	case LOSS_WRITE:
		return word(wording, GAP_LOST, "record to a disk with more room",
			    "the recorder could not store the trace");
	case LOSS_DAMAGED_FILE:
		return word(wording, GAP_DAMAGED, "copy the file from the board again",
			    "the file is cut or corrupt at offset %#" PRIx64, loss->offset);
	default:
		return word(wording, GAP_LOST, "record again, with a larger buffer",
			    "trace was lost: the kernel announced bytes that are not in the file");
	}
}

struct error *gap_of_untraced_run(struct gap_table *table, const struct run *run, struct gap *gap)
{
	struct wording wording =
		wording_of(table, TOPIC_UNTRACED_RUN, run->cpu, run->thread->tid, gap);

	if (run->cpu == UNKNOWN_ID)
		return word(wording, GAP_UNTRACEABLE_CPU, "keep it on the traced CPUs with taskset",
			    "tid %d ran and gave no trace, as on a CPU with no trace unit",
			    run->thread->tid);
	array_for_each (cpu, &table->recording->cpus)
		if (cpu->cpu == run->cpu && cpu->traceable)
			return word(wording, GAP_UNTRACEABLE_CPU, ADVICE_TRACE_THE_CPU,
				    "tid %d ran on CPU %d, which was not traced", run->thread->tid,
				    run->cpu);
	return word(wording, GAP_UNTRACEABLE_CPU,
		    run->thread->is_target && table->recording->hides_others
			    ? ADVICE_PIN
			    : "pin it to the traced CPUs with taskset",
		    "tid %d ran on CPU %d, which has no trace", run->thread->tid, run->cpu);
}

struct error *gap_of_stray(struct gap_table *table, const struct stray *stray, struct gap *gap)
{
	struct wording wording = wording_of(table, TOPIC_STRAY, 0, stray->trace_id, gap);

	if (stray->trace_id == STRAY_NO_FRAME)
		return word(wording, GAP_DAMAGED, "check the framing, and that the dump is whole",
			    "bytes that are in no whole frame");
	if (stray->trace_id == STRAY_NO_ID)
		return word(wording, GAP_WRAPPED, ADVICE_LARGER_BUFFER,
			    "the sink overwrote older trace, and nothing tells whose the rest is");
	if (stray->trace_id == STRAY_MANY_IDS)
		return word(
			wording, GAP_DAMAGED, "check the framing, and that the dump is whole",
			"frames with many trace IDs that no source has: noise, or memory never written");
	if (stray->trace_id > TRACE_ID_LAST)
		return word(wording, GAP_DAMAGED, "check the framing, and that the dump is whole",
			    "frames with the reserved trace ID 0x%02x", stray->trace_id);
	return word(
		wording, GAP_DAMAGED,
		table->recording->kind == INPUT_PERF_DATA
			? "a write to an ETM's `reset` changes its ID until reboot; see cstrace doctor"
			: "describe that source in the input",
		"trace with ID 0x%02x, which no source has", stray->trace_id);
}

void gap_table_count(struct gap_table *table, const struct gap *gap)
{
	struct gap_sum *row = map_pointer(&table->rows_by_cause, (uintptr_t)gap->cause);

	row->count++;
	row->bytes += gap->bytes;
	if (gap->duration != UNKNOWN_TIME)
		row->duration = gap->duration + (row->duration == UNKNOWN_TIME ? 0 : row->duration);
}

static int compare_sums(const void *left, const void *right)
{
	const struct gap_sum *a = left, *b = right;

	return COMPARE(a->reason, b->reason) ?: COMPARE(b->count, a->count) ?: strcmp(a->cause, b->cause);
}

struct error *gap_table_sum(const struct gap_table *table, struct account *account)
{
	account->gaps = account->gap_sums.count = 0;
	map_for_each (entry, &table->rows_by_cause) {
		const struct gap_sum *row = entry->pointer;

		account->gaps += row->count;
		if (row->count)
			TRY_ALLOC(array_push(&account->gap_sums, *row));
	}
	array_sort(&account->gap_sums, compare_sums);
	return NULL;
}

void gap_table_free(struct gap_table *table)
{
	map_for_each (entry, &table->rows)
		free_row((struct gap_sum **)&entry->pointer);
	map_free(&table->rows);
	map_free(&table->rows_by_cause);
}
