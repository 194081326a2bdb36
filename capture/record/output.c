/* The recorder's way to its file: everything that is captured passes here. */
#include "capture/failure.h"
#include "capture/record/state.h"
#include "capture/session/preface.h"
#include "capture/writer/entries.h"
#include "common/advice.h"

static bool is_of_target(const struct recorder *recorder, const struct record *record)
{
	if (recorder->session.plan.request.scope == SCOPE_THREAD &&
	    record->header->type != PERF_RECORD_MMAP2)
		return record->tid == recorder->target;
	return processes_is_target(&recorder->session.processes, record->pid);
}

/* A kernel thread has no program, and no user code to lose. */
static bool gives_trace(const struct recorder *recorder, int pid)
{
	const struct session *session = &recorder->session;

	return pid > 0 && pid != recorder->own_pid &&
	       (session->plan.request.features.kernel ||
		*process_program(map_pointer(&session->processes.by_pid, pid)));
}

static struct error *write_record(void *taker, const struct record *record)
{
	struct recorder *recorder = taker;

	recorder->tally.samples += record->header->type == PERF_RECORD_SAMPLE;
	return recorder->file.record(recorder->file.taker, record);
}

static struct error *write_chunk(void *taker, const struct trace_chunk *chunk)
{
	struct recorder *recorder = taker;

	tally_chunk(&recorder->tally, chunk);
	recorder->has_unflushed_trace = true;
	return recorder->file.chunk(recorder->file.taker, chunk);
}

static struct error *write_loss(void *taker, const struct trace_loss *loss)
{
	struct recorder *recorder = taker;

	tally_loss(&recorder->tally, loss);
	return recorder->file.loss(recorder->file.taker, loss);
}

static struct error *take_record(void *taker, const struct record *record)
{
	struct recorder *recorder = taker;
	struct trace_loss overlap;

	TRY(needed_files_see(&recorder->needed, record));
	TRY(jit_see(recorder->jit, record));

	bool of_target = is_of_target(recorder, record);

	if (of_target)
		TRY(filters_see(&recorder->session.filters, record, &recorder->warnings));
	TRY(tally_record(&recorder->tally, &recorder->session.plan, record, of_target));
	if (tally_take_overlap(&recorder->tally, record->time, false, &overlap))
		TRY(recorder->store.loss(recorder->store.taker, &overlap));
	if (recorder->session.gates && recorder->settings.trace.pauses)
		TRY(breach_see(&recorder->breach, &recorder->session.plan, record,
			       recorder->session.plan.request.scope == SCOPE_CPUS
				       ? gives_trace(recorder, record->pid)
				       : of_target));
	return recorder->store.record(recorder->store.taker, record);
}

static struct error *take_chunk(void *taker, const struct trace_chunk *chunk)
{
	const struct capture_output *store = &((struct recorder *)taker)->store;

	return store->chunk(store->taker, chunk);
}

static struct error *take_loss(void *taker, const struct trace_loss *loss)
{
	const struct capture_output *store = &((struct recorder *)taker)->store;

	return store->loss(store->taker, loss);
}

static struct capture_output file_output(struct recorder *recorder)
{
	return (struct capture_output){ write_record, write_chunk, write_loss, recorder };
}

static struct error *write_target(struct recorder *recorder)
{
	struct spool *spool = writer_spool(recorder->writer);
	enum trace_scope scope = recorder->session.plan.request.scope;

	array_for_each (filter, &recorder->session.filters)
		TRY(entry_add_text(spool, TRAILER_FILTER, filter->text));
	if (!recorder->target)
		return NULL;
	TRY(entry_add_target(spool, recorder->target,
			     (scope == SCOPE_THREAD ? TRAILER_TARGET_FIRST_THREAD : 0) |
				     (scope == SCOPE_CPUS ? 0 : TRAILER_TARGET_ONLY)));
	return NULL;
}

static struct error *store_kernel(struct recorder *recorder)
{
	if (!recorder->session.plan.request.features.kernel)
		return NULL;
	return kernel_code_store(&recorder->kernel, recorder->writer, &recorder->warnings);
}

struct error *output_open(struct recorder *recorder)
{
	const struct record_settings *settings = &recorder->settings;

	recorder->store = recorder->snapshot.backlog ? backlog_input(recorder->snapshot.backlog)
						     : file_output(recorder);
	recorder->needed =
		(struct needed_files){ &recorder->session, .warnings = &recorder->warnings };
	if (settings->stream)
		recorder->files = recording_files_of_stream(settings->stream);
	else
		TRY(recording_files_create(settings->output, &recorder->files));
	TRY(writer_open(&(struct writer_setup){ recorder->files.file, recorder->files.spool,
						backend_description(recorder->session.backend),
						&recorder->session.events, settings->command_line },
			&recorder->writer));
	TRY(copier_start(recorder->writer, settings->embed_limit, &recorder->needed.copier));
	TRY(write_preface(recorder->writer, &recorder->session.plan, settings->command));
	TRY(store_kernel(recorder));
	TRY(write_target(recorder));
	TRY(writer_flush(recorder->writer));
	TRY(write_queue_start(recorder->writer, &recorder->queue));
	recorder->file = write_queue_input(recorder->queue);
	TRY(session_connect(&recorder->session, (struct capture_output){ take_record, take_chunk,
									 take_loss, recorder }));
	return output_flush(recorder);
}

struct error *output_snapshot(struct recorder *recorder)
{
	struct snapshot *snapshot = &recorder->snapshot;
	struct capture_output file = file_output(recorder);

	recorder->tally.duration =
		MIN(recorder->tally.duration, backlog_of_sink(snapshot->backlog, 0).time);
	if (snapshot_has_crash(snapshot, capture_now())) {
		TRY(entry_add_fact(writer_spool(recorder->writer), "trigger",
				   snapshot->crash.text));
		TRY(notes_add(recorder->notes, "kept the last moments before %s",
			      snapshot->crash.text));
	}
	return backlog_replay(snapshot->backlog,
			      backlog_span(snapshot->backlog, recorder->session.stopped), &file,
			      &recorder->warnings);
}

struct error *tell_warnings(struct recorder *recorder)
{
	const struct notes *warnings = &recorder->warnings;

	for (; recorder->warnings_told < warnings->lines.count; recorder->warnings_told++)
		TRY(notes_add(recorder->notes, "%s",
			      warnings->lines.items[recorder->warnings_told]));
	return NULL;
}

struct error *output_flush(struct recorder *recorder)
{
	recorder->has_unflushed_trace = false;
	TRY(write_warnings(recorder->writer, &recorder->warnings, &recorder->warnings_written));
	return write_queue_flush(recorder->queue);
}

/* The larger buffer, if there can be one. */
static const char *more_room(const struct recorder *recorder)
{
	const struct sink *sink = recorder->session.plan.sinks.items->sink;

	if (sink_takes_a_size(sink))
		return ADVICE_MORE_BUFFER;
	return sink->kind == SINK_ETR ? "a larger buffer: " ADVICE_DEVICE_TREE : "fewer CPUs";
}

/* Names only what has not been tried, and can be. */
static struct error *advise_on_losses(struct recorder *recorder)
{
	const struct trace_request *request = &recorder->session.plan.request;
	bool has_lost = recorder->tally.wraps || recorder->tally.trbe_stops ||
			recorder->tally.losses[TRAILER_LOSS_DRAIN].count ||
			recorder->tally.losses[TRAILER_LOSS_RING_FULL].count;

	if (request->snapshot || !has_lost)
		return NULL;
	if (!request->pauses)
		return notes_add(recorder->notes,
				 "the trace outgrew the sink; " ADVICE_KEEP_ALL ", or try %s",
				 more_room(recorder));
	if (recorder->tally.wraps || recorder->tally.trbe_stops ||
	    recorder->tally.losses[TRAILER_LOSS_RING_FULL].count)
		return notes_add(&recorder->warnings,
				 "the sink filled up in spite of " FLAG_PAUSE "; try %s%s",
				 request->filter_count ? "" : ADVICE_FILTER " or ",
				 more_room(recorder));
	if (!recorder->pauses_by_ptrace)
		return notes_add(
			&recorder->warnings,
			"threads ran during a pause: a hold ran out, or their real-time priority is as high as cstrace's");
	return NULL;
}

static struct error *add_last_warnings(struct recorder *recorder)
{
	array_for_each (filter, &recorder->session.filters)
		if (!filter->placed)
			TRY(notes_add(&recorder->warnings, "--filter %s: its code was never loaded",
				      filter->text));
	if (recorder->tally.losses[TRAILER_LOSS_OVERLAP].count)
		TRY(notes_add(&recorder->warnings,
			      "threads ran at the same time on CPUs that share a sink, where the "
			      "kernel loses and repeats an unprivileged user's trace without a "
			      "sign; " ADVICE_ONE_THREAD));
	return advise_on_losses(recorder);
}

static struct error *write_ending(struct recorder *recorder, struct written written)
{
	struct trace_loss rest = { MAX(written.until, recorder->session.began), capture_now(),
				   UNKNOWN_ID, TRAILER_LOSS_WRITE };

	if (written.failed) {
		recorder->tally.trace_bytes = written.trace_bytes;
		tally_loss(&recorder->tally, &rest);
		TRY(entry_add_loss(writer_spool(recorder->writer), &rest));
	} else {
		TRY(store_kernel(recorder));
	}
	if (tally_take_overlap(&recorder->tally, recorder->session.stopped, true, &rest)) {
		tally_loss(&recorder->tally, &rest);
		TRY(entry_add_loss(writer_spool(recorder->writer), &rest));
	}
	TRY(entry_add_clock_pair(writer_spool(recorder->writer)));
	TRY(add_last_warnings(recorder));
	TRY(write_warnings(recorder->writer, &recorder->warnings, &recorder->warnings_written));
	TRY(writer_end_round(recorder->writer));
	return writer_finish(recorder->writer);
}

struct error *output_close(struct recorder *recorder)
{
	struct written written = { 0 };
	struct error *error = write_queue_finish(TAKE(recorder->queue), &written);

	error = error_first(error,
			    copier_finish(TAKE(recorder->needed.copier), &recorder->warnings));

	struct error *ending = recorder->writer ? write_ending(recorder, written) : NULL;

	error = error_first(error, recording_files_close(&recorder->files, !ending));
	if (ending && !recorder->settings.stream)
		ending = recording_files_hint(ending, recorder->settings.output);
	return error_first(ending, error);
}
