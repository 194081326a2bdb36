/* Writes calls so that they read like source code. */
#include "decode/output/view/call_lines.h"

#include <inttypes.h>

#include "common/text.h"
#include "decode/kernel/syscalls.h"
#include "decode/output/kernel_events.h"

#define CALL_LEVELS 32
#define INSTRUCTIONS_WIDTH 15

static struct error *begin_line(struct listing *listing, const char *type,
				const struct walk_event *event, uint64_t time, struct json *json)
{
	const struct recording *recording = listing->feed->recording;
	int trace_id = event->source == UNKNOWN_ID
			       ? UNKNOWN_ID
			       : recording->sources.items[event->source].trace_id;
	const struct origin origin = { time, event->source, trace_id, event->cpu, event->thread };

	return listing_begin_line(listing, type, &origin, json);
}

static struct error *json_frame(struct listing *listing, const struct walk_event *event,
				bool enters, uint64_t time, enum passage passage)
{
	static const char *const entries[] = { "call", "jump", "interrupt", "unwind", "unseen" };
	static const char *const exits[] = { "return", "jump", "interrupt", "unwind", "unseen" };
	struct json json;

	TRY(begin_line(listing, enters ? "enter" : "exit", event, time, &json));
	json_uint(&json, "depth", event->depth - 1);
	json_function(&json, "function", event->frame.function);
	json_bool(&json, "inlined", event->frame.function->kind == FUNCTION_INLINED);
	json_string(&json, "by", (enters ? entries : exits)[passage]);
	if (!enters) {
		json_time(&json, "duration", event->frame.duration);
		json_uint(&json, "instructions", event->frame.instructions);
	}
	return listing_end_line(listing, &json);
}

static struct error *json_line(struct listing *listing, const struct call_line *line)
{
	const struct walk_event *event = &line->event;
	struct json json;

	if (event->kind == WALK_ITEM)
		return listing_event(listing, &event->item);
	if (line->is_whole_call)
		TRY(json_frame(listing, event, true, line->entered_at, line->entered_by));
	if (event->kind != WALK_KERNEL)
		return json_frame(listing, event, event->kind == WALK_ENTER, event->time,
				  event->frame.passage);
	TRY(begin_line(listing, kernel_event_type(event->event), event, event->time, &json));
	TRY(json_kernel_event(&json, listing->walk, event));
	return listing_end_line(listing, &json);
}

/* How long it took: without times, in instructions. */
static void print_length(const struct listing *listing, const struct walk_event *event)
{
	uint64_t duration = event->kind == WALK_KERNEL ? event->event->duration
			    : event->kind == WALK_EXIT ? event->frame.duration
						       : UNKNOWN_TIME;
	int width = walk_tells_time(listing->walk) ? DURATION_WIDTH : INSTRUCTIONS_WIDTH;
	char text[sizeof(struct unit_text) + sizeof " insns"] = "";

	if (duration != UNKNOWN_TIME)
		strcpy(text, format_duration(duration).text);
	else if (event->kind == WALK_EXIT && !walk_tells_time(listing->walk))
		stpcpy(stpcpy(text, format_count(event->frame.instructions).text), " insns");
	pad_to(listing->out, strlen(text), width);
	fputs(text, listing->out);
	fputs("  ", listing->out);
}

static void print_entry(FILE *out, const struct function *function, enum passage passage,
			bool is_whole)
{
	static const char *const remarks[] = {
		[PASSAGE_JUMP] = "tail call",
		[PASSAGE_INTERRUPT] = "handler",
		[PASSAGE_UNSEEN] = "already running",
	};
	const char *remark = function->kind == FUNCTION_INLINED   ? "inlined"
			     : function->kind == FUNCTION_UNKNOWN ? NULL
								  : remarks[passage];

	print_safely(out, function->name);
	if (function->kind != FUNCTION_UNKNOWN && !strchr(function->name, '('))
		fputs("()", out);
	fputs(is_whole ? ";" : " {", out);
	if (remark)
		fprintf(out, "  /* %s */", remark);
}

static struct error *print_item(struct listing *listing, const struct walk_event *event)
{
	const struct item *item = &event->item;
	FILE *out = listing->out;
	struct place place;

	if (item->kind == ITEM_GAP) {
		gap_print(&item->gap, out);
		return NULL;
	}
	if (item->exception.type == EXCEPTION_CALL && syscall_name(event->syscall)) {
		fprintf(out, "-- syscall %s", syscall_name(event->syscall));
		return NULL;
	}
	TRY(listing_place(listing, item, item->exception.address, &place));
	fprintf(out, "-- exception: %s", item->exception.name);
	if (place.address != UNKNOWN_ADDRESS) {
		fprintf(out, " at %" PRIx64 "%s", place.address, place.image ? " " : "");
		place_print_name(&place, out);
	}
	return NULL;
}

static struct error *print_line(struct listing *listing, const struct call_line *line)
{
	const struct walk_event *event = &line->event;
	bool is_frame = event->kind == WALK_ENTER || event->kind == WALK_EXIT;
	FILE *out = listing->out;
	struct json unused;

	TRY(begin_line(listing, "", event, line->is_whole_call ? line->entered_at : event->time,
		       &unused));
	print_length(listing, event);
	print_indent(out, event->depth - is_frame, CALL_LEVELS);
	if (event->kind == WALK_ITEM) {
		TRY(print_item(listing, event));
	} else if (event->kind == WALK_KERNEL) {
		fputs(event->event->kind == KERNEL_EVENT_SYSCALL ? "-- syscall " : "-- ", out);
		print_kernel_event(out, event->event);
	} else if (event->kind == WALK_ENTER || line->is_whole_call) {
		print_entry(out, event->frame.function,
			    line->is_whole_call ? line->entered_by : event->frame.passage,
			    line->is_whole_call);
	} else {
		fputs("}  /* ", out);
		print_safely(out, event->frame.function->name);
		fputs(" */", out);
	}
	if (event->kind == WALK_EXIT && event->frame.passage == PASSAGE_UNWIND)
		fputs("  /* unwound */", out);
	return listing_end_line(listing, &unused);
}

struct error *write_call_line(struct listing *listing, const struct call_line *line)
{
	return listing->json ? json_line(listing, line) : print_line(listing, line);
}

/* Where a frame is in the source: in a function with an inlined frame above it, at that call. */
static struct error *find_line(struct code *code, const struct walk_event *exit,
			       struct source_line *line)
{
	const struct function *function = exit->frame.function;
	struct source_place place;
	uint32_t depth = 0;

	*line = (struct source_line){ 0 };
	if (!function->image || exit->frame.address == UNKNOWN_ADDRESS)
		return NULL;
	TRY(image_source_at(code, function->image, exit->frame.address, &place));
	for (; function->outer; function = function->outer)
		depth++;
	*line = depth < place.inline_count ? place.inlined[depth].called_from : place.at;
	return NULL;
}

static void json_backtrace_frame(struct json *json, const struct walk_event *exit,
				 struct source_line line)
{
	json_begin_object(json, NULL);
	json_function(json, "function", exit->frame.function);
	json_bool(json, "inlined", exit->frame.function->kind == FUNCTION_INLINED);
	json_known_address(json, "at", exit->frame.address);
	json_string(json, "source_file", line.file);
	json_id(json, "line", line.file ? (int)line.line : UNKNOWN_ID);
	json_end_object(json);
}

static void print_backtrace_frame(FILE *out, size_t number, const struct walk_event *exit,
				  struct source_line line)
{
	const struct function *function = exit->frame.function;

	fprintf(out, "\n  #%-2zu ", number);
	/* Its name has the address at which the function starts, and addr2line needs the frame's.
	 */
	if (function->kind == FUNCTION_UNNAMED && exit->frame.address != UNKNOWN_ADDRESS) {
		print_safely(out, base_name(function->image->name));
		fprintf(out, "+0x%" PRIx64, exit->frame.address);
	} else {
		print_safely(out, function->name);
	}
	if (function->kind == FUNCTION_INLINED)
		fputs(" (inlined)", out);
	else if (function->symbol && exit->frame.address >= function->address &&
		 exit->frame.address < function->symbol->end)
		fprintf(out, "+0x%" PRIx64, exit->frame.address - function->address);
	if (line.file) {
		fputs(" at ", out);
		print_safely(out, base_name(line.file));
		fprintf(out, ":%u", line.line);
	} else if (function->kind == FUNCTION_NAMED) {
		fputs(" in ", out);
		print_safely(out, base_name(function->image->name));
	}
}

struct error *write_backtrace(struct listing *listing, const struct backtrace *backtrace)
{
	const struct walk_event *exits = backtrace->exits.items;
	size_t count = backtrace->exits.count;
	struct json json;

	if (!count)
		return NULL;
	if (listing->json) {
		TRY(begin_line(listing, "backtrace", exits, exits->time, &json));
		json_bool(&json, "before_gap", backtrace->is_before_gap);
		json_begin_array(&json, "frames");
	} else {
		fputs(backtrace->is_before_gap ? "last backtrace, before a gap, of "
					       : "final backtrace of ",
		      listing->out);
		print_thread(listing->out, exits->thread);
		putc(':', listing->out);
	}
	for (size_t i = 0; i < count; i++) {
		struct source_line line;

		TRY(find_line(listing->feed->code, &exits[i], &line));
		if (listing->json)
			json_backtrace_frame(&json, &exits[i], line);
		else
			print_backtrace_frame(listing->out, i, &exits[i], line);
	}
	if (listing->json)
		json_end_array(&json);
	return listing_end_line(listing, &json);
}

static void json_crash(struct json *json, const struct crash *crash)
{
	json_string(json, "name", crash->name);
	json_int(json, "number", crash->signal->number);
	json_string(json, "cause", crash->cause);
	json_known_address(json, "fault_address",
			   crash->has_address ? crash->address : UNKNOWN_ADDRESS);
	json_known_address(json, "address", crash->copy ? crash->copy->pc : UNKNOWN_ADDRESS);
	json_bool(json, "handled", crash->signal->has_handler);
	json_bool(json, "thread_known", crash->signal->tid != UNKNOWN_ID);
}

struct error *print_crash(FILE *out, struct code *code, const struct crash *crash)
{
	struct place place;

	if (crash->signal->tid == UNKNOWN_ID)
		fputs("the process of ", out);
	print_thread(out, crash->thread);
	fprintf(out, " got %s", crash->name);
	if (crash->copy) {
		TRY(place_find(code, crash->mapping, crash->copy->pc, &place));
		fprintf(out, " at %" PRIx64 "%s", place.address, place.image ? " " : "");
		place_print_name(&place, out);
	}
	if (crash->has_address)
		fprintf(out, ", fault address 0x%" PRIx64, crash->address);
	if (crash->cause)
		fprintf(out, " (%s)", crash->cause);
	if (crash->signal->has_handler)
		fputs("; it has a handler", out);
	return NULL;
}

struct error *write_signal(struct listing *listing, const struct fatal_signal *signal)
{
	struct crash crash;
	struct json json;

	TRY(crash_describe(listing->feed->recording, listing->feed->code, signal, &crash));
	if (!crash.thread || !flow_selects_thread(listing->feed->flow, crash.thread))
		return NULL;
	if (listing->json) {
		const struct origin origin = { signal->time, UNKNOWN_ID, UNKNOWN_ID, UNKNOWN_ID,
					       crash.thread };

		TRY(listing_begin_line(listing, "signal", &origin, &json));
		json_crash(&json, &crash);
	} else {
		TRY(line_buffer_flush(&listing->buffer));
		TRY(print_crash(listing->out, listing->feed->code, &crash));
	}
	return listing_end_line(listing, &json);
}
