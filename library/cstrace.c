/* The public API: a thin layer over the walk that the command line uses. */
#include <cstrace/cstrace.h>

#include "decode/output/job.h"
#include "decode/output/kernel_events.h"

#define DEFAULT_KINDS (CSTRACE_RANGE | CSTRACE_GAP | CSTRACE_EXCEPTION | CSTRACE_EVENT)
#define KNOWN_KINDS (DEFAULT_KINDS | CSTRACE_ENTER | CSTRACE_EXIT)

/* The options' size in the first release. */
#define FIRST_OPTIONS_SIZE (offsetof(struct cstrace_options, all_processes) + sizeof(int))

struct cstrace {
	uint64_t kinds;
	struct job job;
	struct notes notes;
	bool is_over;

	const struct walk_event *event; /* the current item's, or NULL */
	size_t next_range;              /* of its ranges */
	const struct mapping *mapping;  /* of the current range, or NULL */
	struct cstrace_item item;
	struct stack_path path;
	ARRAY(const char *) names;
	struct cstrace_symbol symbol;
};

static struct cstrace_error *published(struct error *error)
{
	return (struct cstrace_error *)error;
}

const char *cstrace_error_message(const struct cstrace_error *error)
{
	return ((const struct error *)error)->message;
}

void cstrace_error_free(struct cstrace_error *error)
{
	error_free((struct error *)error);
}

const char *cstrace_version(void)
{
	return CSTRACE_VERSION;
}

/* A caller built for a later version may pass more, so long as it uses none of it. */
static struct error *read_options(const struct cstrace_options *given,
				  struct cstrace_options *options)
{
	if (!given)
		return NULL;
	if (given->size < FIRST_OPTIONS_SIZE)
		return error_new("set the options' size to sizeof (struct cstrace_options)");
	memcpy(options, given, MIN(given->size, sizeof *options));
	bool is_newer = options->kinds & ~(uint64_t)KNOWN_KINDS;

	for (size_t i = sizeof *options; i < given->size; i++)
		is_newer |= ((const char *)given)[i];
	if (is_newer)
		return error_new("the options need a newer libcstrace than " CSTRACE_VERSION);
	return NULL;
}

static unsigned wants_of(uint64_t kinds)
{
	return (kinds & CSTRACE_RANGE ? WANT_RANGES : 0) |
	       (kinds & (CSTRACE_GAP | CSTRACE_EXCEPTION) ? WANT_ITEMS : 0) |
	       (kinds & CSTRACE_EVENT ? WANT_KERNEL : 0) |
	       (kinds & (CSTRACE_ENTER | CSTRACE_EXIT) ? WANT_CALLS : 0);
}

static struct error *keep_notes(struct cstrace *trace, const struct notes *notes)
{
	array_for_each (line, &notes->lines)
		TRY(notes_add(&trace->notes, "%s", *line));
	return NULL;
}

static struct error *start(struct cstrace *trace, const char *path,
			   const struct cstrace_options *given)
{
	struct cstrace_options options = { 0 };

	TRY(read_options(given, &options));
	struct code_options code = { options.symfs, options.vmlinux, .images = options.images };
	struct job *job = &trace->job;

	while (code.images && code.images[code.image_count])
		code.image_count++;
	trace->kinds = options.kinds ?: DEFAULT_KINDS;
	TRY(recording_open(
		path,
		&(struct input_options){ .images = code.images, .image_count = code.image_count },
		&trace->job.recording));
	TRY(keep_notes(trace, &trace->job.recording->notes));
	TRY(code_open(trace->job.recording, &code, &trace->job.code));
	job->options.jobs = options.jobs;
	job->options.filter.all_processes = options.all_processes;
	return job_start(job, (struct needs){ STAGE_WALK, .wants = wants_of(trace->kinds) });
}

struct cstrace_error *cstrace_open(const char *path, const struct cstrace_options *options,
				   struct cstrace **result)
{
	struct cstrace *trace = calloc(1, sizeof *trace);
	struct error *error = trace ? start(trace, path, options) : error_no_memory();

	if (error)
		cstrace_close(TAKE(trace));
	*result = trace;
	return published(error);
}

void cstrace_close(struct cstrace *trace)
{
	if (!trace)
		return;
	job_close(&trace->job);
	notes_free(&trace->notes);
	array_free(&trace->path);
	array_free(&trace->names);
	free(trace);
}

static void describe_range(struct cstrace *trace, struct cstrace_item *item)
{
	struct range range = trace->event->item.ranges.items[trace->next_range++];
	const struct block *block = &flow_blocks(trace->job.feed.flow)[range_block(range)];

	trace->mapping = code_tables(trace->job.code).mappings[range.mapping];
	item->kind = CSTRACE_RANGE;
	item->address = trace->mapping->start + block->offset;
	item->end = item->address + block->size;
	item->instructions = block->insns;
}

static void describe_flow_item(const struct item *from, struct cstrace_item *item)
{
	if (from->kind == ITEM_GAP) {
		item->kind = CSTRACE_GAP;
		item->name = gap_reason_name(from->gap.reason);
		item->text = from->gap.cause;
		item->address = from->gap.address;
		item->duration = from->gap.duration;
	} else if (from->kind == ITEM_EXCEPTION) {
		item->kind = CSTRACE_EXCEPTION;
		item->name = from->exception.name;
		item->address = from->exception.address;
	}
}

static void describe_event(const struct kernel_event *event, struct cstrace_item *item)
{
	item->kind = CSTRACE_EVENT;
	item->name = event->name;
	item->text = kernel_event_type(event);
	item->duration = event->duration;
	if (event->kind == KERNEL_EVENT_FAULT)
		item->address = event->fault.address;
}

/* Leaves the item's kind 0 for an event that has no public form. */
static void describe(struct cstrace *trace)
{
	const struct walk_event *event = trace->event;
	struct cstrace_item *item = &trace->item;

	trace->mapping = NULL;
	*item = (struct cstrace_item){
		.cpu = event->cpu,
		.pid = event->thread->pid,
		.tid = event->thread->tid,
		.thread_name = thread_name_at(event->thread, event->time),
		.time = event->time,
		.duration = CSTRACE_UNKNOWN,
		.address = CSTRACE_UNKNOWN,
		.end = CSTRACE_UNKNOWN,
	};
	if (event->kind == WALK_RANGES) {
		describe_range(trace, item);
	} else if (event->kind == WALK_ITEM) {
		describe_flow_item(&event->item, item);
	} else if (event->kind == WALK_KERNEL) {
		describe_event(event->event, item);
	} else {
		item->kind = event->kind == WALK_ENTER ? CSTRACE_ENTER : CSTRACE_EXIT;
		item->name = event->frame.function->name;
		if (event->kind == WALK_EXIT) {
			item->duration = event->frame.duration;
			item->instructions = event->frame.instructions;
		}
	}
}

static struct error *finish(struct cstrace *trace)
{
	struct account *account;

	trace->is_over = true;
	TRY(flow_account(trace->job.feed.flow, &account));
	TRY(keep_notes(trace, &account->notes));
	TRY(code_take_notes(trace->job.code, &trace->notes));
	return walk_take_notes(trace->job.walk, &trace->notes);
}

static bool has_more_ranges(const struct cstrace *trace)
{
	return trace->event && trace->event->kind == WALK_RANGES &&
	       trace->next_range < trace->event->item.ranges.count;
}

static struct error *advance(struct cstrace *trace)
{
	while (!trace->is_over) {
		if (!has_more_ranges(trace)) {
			trace->next_range = 0;
			trace->event = NULL;
			TRY(walk_next(trace->job.walk, &trace->event));
			if (!trace->event)
				return finish(trace);
		}
		describe(trace);
		if (trace->item.kind & trace->kinds)
			break;
	}
	return NULL;
}

struct cstrace_error *cstrace_next(struct cstrace *trace, const struct cstrace_item **item)
{
	struct error *error = advance(trace);

	if (error)
		trace->event = NULL;
	trace->is_over |= error != NULL;
	*item = trace->event ? &trace->item : NULL;
	return published(error);
}

static struct error *require_item(const struct cstrace *trace)
{
	return trace->event ? NULL : error_new("there is no current item: call cstrace_next()");
}

static struct error *name_frames(struct cstrace *trace)
{
	trace->names.count = 0;
	TRY(require_item(trace));
	TRY(call_tree_path(walk_tree(trace->job.walk), trace->event->stack, &trace->path));
	for (size_t i = 1; i < trace->path.count; i++) /* the first is the thread's name */
		TRY_ALLOC(array_push(&trace->names, trace->path.items[i]->name));
	return NULL;
}

struct cstrace_error *cstrace_stack(struct cstrace *trace, const char *const **names, size_t *count)
{
	struct error *error = name_frames(trace);

	*names = trace->names.items;
	*count = error ? 0 : trace->names.count;
	return published(error);
}

static const struct mapping *mapping_at(const struct cstrace *trace, uint64_t address)
{
	const struct walk_event *event = trace->event;
	const struct mapping *mapping = trace->mapping;
	uint64_t until;

	if (mapping && address >= mapping->start && address < mapping->end)
		return mapping;
	return space_find(code_space(trace->job.code, MAX(event->source, 0), event->thread,
				     event->time, &until),
			  address);
}

static struct error *look_up(struct cstrace *trace, uint64_t address,
			     const struct cstrace_symbol **result)
{
	struct cstrace_symbol *found = &trace->symbol;
	const struct symbol *symbol;
	struct source_place place;
	uint64_t until;

	*result = NULL;
	TRY(require_item(trace));
	const struct mapping *mapping = mapping_at(trace, address);

	if (!mapping)
		return NULL;
	TRY(mapping_load(trace->job.code, mapping));
	const struct image *image = mapping->region->image;

	*found = (struct cstrace_symbol){ .file = image->name, .file_address = CSTRACE_UNKNOWN };
	if (image->state == IMAGE_FOUND) {
		found->file_address = mapping->region->file_address + (address - mapping->start);
		TRY(image_symbol_at(trace->job.code, image, found->file_address, &symbol, &until));
		TRY(image_source_at(trace->job.code, image, found->file_address, &place));
		found->name = symbol ? symbol->name : NULL;
		found->offset = symbol ? found->file_address - symbol->start : 0;
		found->source = place.at.file;
		found->line = place.at.line;
	}
	*result = found;
	return NULL;
}

struct cstrace_error *cstrace_look_up(struct cstrace *trace, uint64_t address,
				      const struct cstrace_symbol **symbol)
{
	return published(look_up(trace, address, symbol));
}

const char *cstrace_note(const struct cstrace *trace, size_t index)
{
	return index < trace->notes.lines.count ? trace->notes.lines.items[index] : NULL;
}
