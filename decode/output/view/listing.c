/* Lays out the columns that begin each line of a listing, and words the items between ranges. */
#include "decode/output/view/listing.h"

#include <inttypes.h>

#include "common/text.h"

#define MAX_NAME_SIZE 24 /* of a source or thread in its column; the kernel's have 15 bytes */
#define FRACTION_DIGITS 9
#define COLUMN_GAP 2

static int digit_count(uint64_t value, unsigned base)
{
	int count = 1;

	while (value /= base)
		count++;
	return count;
}

static int name_width(const char *name)
{
	return name ? (int)strnlen(name, MAX_NAME_SIZE) : 0;
}

static int widest_thread(const struct feed *feed)
{
	int width = 0;

	for_each_nth (thread, sideband_nth_thread, feed->recording->sideband) {
		int name = name_width(thread->name);

		if (!flow_selects_thread(feed->flow, thread))
			continue;
		for_each_nth (earlier, thread_nth_name, thread)
			name = MAX(name, name_width(earlier));
		width = MAX(width, name + digit_count(MAX(thread->tid, 0), 10) + (int)strlen("[]"));
	}
	return width;
}

static int widest_address(const struct listing *listing)
{
	const struct recording *recording = listing->feed->recording;
	uint64_t highest = 0;

	for (size_t i = 0; i < listing->tables.mapping_count; i++) {
		const struct mapping *mapping = listing->tables.mappings[i];

		if (!mapping->region->image->is_kernel || recording->traces_kernel ||
		    recording->kind != INPUT_PERF_DATA)
			highest = MAX(highest, mapping->end - 1);
	}
	return digit_count(highest ? highest : UINT64_MAX, 16);
}

static void choose_widths(struct listing *listing)
{
	const struct recording *recording = listing->feed->recording;

	if (clock_tells_time(flow_clock(listing->feed->flow)))
		listing->time_width =
			digit_count(recording->end / NS_PER_SECOND, 10) + 1 + FRACTION_DIGITS;
	array_for_each (source, &recording->sources)
		listing->source_width = MAX(listing->source_width, name_width(source->name));
	listing->thread_width = widest_thread(listing->feed);
	listing->address_width = widest_address(listing);
}

struct error *listing_open(struct listing *listing, const struct job *job)
{
	const struct feed *feed = &job->feed;

	*listing = (struct listing){
		.feed = feed,
		.walk = job->walk,
		.json = job->options.json,
		.out = job->out,
		.buffer = { .out = job->out },
		.tables = code_tables(feed->code),
		.blocks = flow_blocks(feed->flow),
	};
	choose_widths(listing);
	return text_cache_open(&listing->cache);
}

struct error *listing_close(struct listing *listing, struct error *error)
{
	struct error *own = line_buffer_flush(&listing->buffer);

	line_buffer_free(&listing->buffer);
	text_cache_close(&listing->cache);
	array_free(&listing->last_mappings);
	if (!error)
		return own;
	error_free(own);
	return error;
}

/* Writes the digits so that they end at `end`, and returns where they start. */
static char *put_digits_before(char *end, uint64_t value, int least)
{
	do
		*--end = (char)('0' + value % 10);
	while ((value /= 10) | (--least > 0));
	return end;
}

/* Copies at most MAX_NAME_SIZE bytes, with '?' for each that is not printable. */
static char *put_name(char *at, const char *name, int *columns)
{
	for (const char *end = name + name_width(name); name < end; ++*columns) {
		size_t length = printable_length(name);

		at = mempcpy(at, length ? name : "?", MAX(length, 1));
		name += MAX(length, 1);
	}
	return at;
}

static char *end_column(char *at, int columns, int width)
{
	int spaces = MAX(width - columns, 0) + COLUMN_GAP;

	return (char *)memset(at, ' ', spaces) + spaces;
}

static char *put_source(const struct listing *listing, const struct origin *origin, char *at)
{
	int columns = 0;

	if (origin->source != UNKNOWN_ID)
		at = put_name(at, listing->feed->recording->sources.items[origin->source].name,
			      &columns);
	else if (origin->cpu != UNKNOWN_ID)
		at += columns = sprintf(at, "CPU %d", origin->cpu);
	return end_column(at, columns, listing->source_width);
}

static char *put_thread(const struct listing *listing, char *at)
{
	const struct line_head *head = &listing->head;
	const struct thread *thread = head->origin.thread;
	int columns = 0, more = 0;

	if (head->thread_name)
		at = put_name(at, head->thread_name, &columns);
	if (thread && thread->tid != UNKNOWN_ID)
		more = sprintf(at, "[%d]", thread->tid);
	if (!listing->thread_width && !more)
		return at;
	return end_column(at + more, columns + more, listing->thread_width);
}

static char *put_id(char *at, const char *key, int id)
{
	at = stpcpy(at, key);
	return id == UNKNOWN_ID ? stpcpy(at, "null") : at + sprintf(at, "%d", id);
}

static char *put_members(const struct line_head *head, char *at)
{
	const struct origin *origin = &head->origin;

	at = stpcpy(stpcpy(stpcpy(at, "{\"type\":\""), head->type), "\"");
	at = put_id(at, ",\"source\":", origin->source);
	at = put_id(at, ",\"trace_id\":", origin->trace_id);
	at = put_id(at, ",\"cpu\":", origin->cpu);
	at = put_id(at, ",\"pid\":", origin->thread ? origin->thread->pid : UNKNOWN_ID);
	at = put_id(at, ",\"tid\":", origin->thread ? origin->thread->tid : UNKNOWN_ID);
	return stpcpy(at, ",\"time\":");
}

/* As text, the time is put before the fixed part, which therefore starts here. */
#define TEXT_START 32

static void make_fixed_part(struct listing *listing)
{
	struct line_head *head = &listing->head;
	char *start = head->text + TEXT_START;

	if (listing->json)
		head->fixed_size = put_members(head, head->text) - head->text;
	else
		head->fixed_size =
			put_thread(listing, put_source(listing, &head->origin, start)) - start;
}

static struct fragment add_json_time(struct line_head *head, uint64_t time)
{
	char digits[24], *end = digits + sizeof digits, *at = head->text + head->fixed_size;

	if (time == UNKNOWN_TIME) {
		at = stpcpy(at, "null");
	} else {
		const char *start = put_digits_before(end, time, 1);

		at = mempcpy(at, start, end - start);
	}
	return (struct fragment){ head->text, at - head->text };
}

static struct fragment add_text_time(struct line_head *head, uint64_t time, int width)
{
	char *fixed = head->text + TEXT_START, *start = fixed;

	if (width) {
		memset(head->text, ' ', TEXT_START);
		start -= COLUMN_GAP;
		if (time != UNKNOWN_TIME) {
			start = put_digits_before(start, time % NS_PER_SECOND, FRACTION_DIGITS);
			*--start = '.';
			start = put_digits_before(start, time / NS_PER_SECOND, 1);
		}
		start = MIN(start, fixed - COLUMN_GAP - width);
	}
	return (struct fragment){ start, fixed - start + head->fixed_size };
}

static bool same_place(const struct origin *a, const struct origin *b)
{
	return a->source == b->source && a->trace_id == b->trace_id && a->cpu == b->cpu &&
	       a->thread == b->thread;
}

struct fragment listing_head(struct listing *listing, const char *type, const struct origin *origin)
{
	struct line_head *head = &listing->head;
	const char *name = NULL;

	if (origin->thread && !listing->json)
		name = thread_nth_name(origin->thread, 1) && origin->time != UNKNOWN_TIME
			       ? thread_name_at(origin->thread, origin->time)
			       : origin->thread->name;
	if (type != head->type || name != head->thread_name || !same_place(origin, &head->origin)) {
		head->type = type;
		head->thread_name = name;
		head->origin = *origin;
		make_fixed_part(listing);
	}
	return listing->json ? add_json_time(head, origin->time)
			     : add_text_time(head, origin->time, listing->time_width);
}

struct error *listing_begin_line(struct listing *listing, const char *type,
				 const struct origin *origin, struct json *json)
{
	*json = json_members(listing->out);
	TRY(line_buffer_add(&listing->buffer, listing_head(listing, type, origin)));
	return line_buffer_flush(&listing->buffer);
}

struct error *listing_end_line(struct listing *listing, struct json *json)
{
	if (listing->json)
		json_end_object(json);
	else
		putc_unlocked('\n', listing->out);
	return check_written(listing->out);
}

struct error *listing_note(struct listing *listing, const struct item *item)
{
	if (item->kind != ITEM_RANGES)
		return NULL;
	TRY_ALLOC(array_extend(&listing->last_mappings, (size_t)item->thread->index + 1));
	listing->last_mappings.items[item->thread->index] =
		listing->tables.mappings[item->ranges.items[item->ranges.count - 1].mapping];
	return NULL;
}

struct error *listing_next(struct listing *listing, const struct item **item)
{
	TRY(feed_next(listing->feed, item));
	return *item ? listing_note(listing, *item) : NULL;
}

const struct mapping *listing_mapping(const struct listing *listing, const struct item *item,
				      uint64_t address)
{
	const struct thread *thread = item->thread;
	const struct mapping *last = thread->index < listing->last_mappings.count
					     ? listing->last_mappings.items[thread->index]
					     : NULL;
	bool timed = item->time != UNKNOWN_TIME;
	uint64_t until;

	if (last && address >= last->start && address < last->end)
		return last;
	if (item->source == UNKNOWN_ID)
		return NULL;
	bool stands_in = !thread_is_recorded(thread);
	const struct space *space =
		code_space(listing->feed->code, item->source, stands_in ? NULL : thread,
			   timed ? item->time : 0, &until);

	/* With no time, only a thread that never changed its space leaves no doubt. */
	return timed || until == UNKNOWN_TIME ? space_find(space, address) : NULL;
}

static void json_wide_id(struct json *json, const char *key, int64_t id)
{
	if (id == UNKNOWN_ID)
		json_null(json, key);
	else
		json_int(json, key, id);
}

static void print_place(const char *before, const struct place *place, FILE *out)
{
	if (place->address == UNKNOWN_ADDRESS)
		return;
	fprintf(out, "%s%" PRIx64 "%s", before, place->address, place->image ? " " : "");
	place_print_name(place, out);
}

void gap_json(const struct gap *gap, struct json *json)
{
	json_string(json, "reason", gap_reason_name(gap->reason));
	json_known_address(json, "address", gap->address);
	json_count_if(json, "bytes", gap->bytes, gap->bytes);
	json_time(json, "duration", gap->duration);
	json_string(json, "cause", gap->cause);
	json_string(json, "fix", gap->fix);
}

void gap_print(const struct gap *gap, FILE *out)
{
	fprintf(out, "** gap: %s", gap_reason_name(gap->reason));
	if (gap->address != UNKNOWN_ADDRESS)
		fprintf(out, " at %" PRIx64, gap->address);
	if (gap->duration != UNKNOWN_TIME && gap->duration)
		fprintf(out, " for %s", format_duration(gap->duration).text);
	if (gap->bytes)
		fprintf(out, ", %s", format_size(gap->bytes).text);
	fputs(": ", out);
	print_safely(out, gap->cause);
}

static void context_json(const struct context *context, struct json *json)
{
	json_id(json, "exception_level", context->exception_level);
	json_bool(json, "secure", context->secure);
	json_int(json, "bits", context->is_64bit ? 64 : 32);
	json_wide_id(json, "context_id", context->context_id);
	json_wide_id(json, "vmid", context->vmid);
}

static void context_print(const struct context *context, FILE *out)
{
	fputs("-- context: ", out);
	if (context->exception_level != UNKNOWN_ID)
		fprintf(out, "EL%d, ", context->exception_level);
	fprintf(out, "%s, %s", context->secure ? "secure" : "non-secure",
		context->is_64bit ? "AArch64" : "AArch32");
	if (context->context_id != UNKNOWN_ID)
		fprintf(out, ", context ID %" PRId64, context->context_id);
	if (context->vmid != UNKNOWN_ID)
		fprintf(out, ", VMID %" PRId64, context->vmid);
}

static void software_json(const struct software *message, struct json *json)
{
	json_id(json, "master", message->master);
	json_id(json, "channel", message->channel);
	json_uint(json, "bits", message->bits);
	if (message->bits)
		json_address(json, "value", message->value);
	else
		json_null(json, "value");
	json_bool(json, "marked", message->marked);
}

static void software_print(const struct software *message, FILE *out)
{
	fputs("-- software:", out);
	if (message->master != UNKNOWN_ID)
		fprintf(out, " master %d,", message->master);
	if (message->channel != UNKNOWN_ID)
		fprintf(out, " channel %d,", message->channel);
	if (message->bits)
		fprintf(out, " 0x%0*" PRIx64 "%s", message->bits / 4, message->value,
			message->marked ? ", marked" : "");
	else
		fputs(" marker", out);
}

static void event_json(const struct item *item, const struct place *place, struct json *json)
{
	switch (item->kind) {
	case ITEM_GAP:
		gap_json(&item->gap, json);
		break;
	case ITEM_EXCEPTION:
		json_string(json, "name", item->exception.name);
		json_uint(json, "number", item->exception.number);
		json_known_address(json, "target", item->exception.target);
		/* fall through */
	case ITEM_ADDRESS:
		json_known_address(json, "address", place->address);
		place_json(place, json, "");
		break;
	case ITEM_CONTEXT:
		context_json(&item->context, json);
		break;
	case ITEM_CYCLES:
		json_uint(json, "cycles", item->cycles);
		break;
	case ITEM_SOFTWARE:
		software_json(&item->software, json);
		break;
	default:
		break;
	}
}

static void event_print(const struct item *item, const struct place *place,
			const struct place *target, FILE *out)
{
	switch (item->kind) {
	case ITEM_GAP:
		gap_print(&item->gap, out);
		break;
	case ITEM_EXCEPTION:
		fprintf(out, "-- exception: %s", item->exception.name);
		if (item->exception.type == EXCEPTION_OTHER)
			fprintf(out, " (0x%" PRIx32 ")", item->exception.number);
		print_place(", returns to ", place, out);
		print_place(", goes to ", target, out);
		break;
	case ITEM_EXCEPTION_RETURN:
		fputs("-- exception return", out);
		break;
	case ITEM_TRACE_ON:
		fputs("-- trace on", out);
		break;
	case ITEM_CONTEXT:
		context_print(&item->context, out);
		break;
	case ITEM_ADDRESS:
		print_place("-- at ", place, out);
		break;
	case ITEM_CYCLES:
		fprintf(out, "-- %s cycle%s", format_count(item->cycles).text,
			plural(item->cycles));
		break;
	case ITEM_SOFTWARE:
		software_print(&item->software, out);
		break;
	default:
		break;
	}
}

struct error *listing_place(const struct listing *listing, const struct item *item,
			    uint64_t address, struct place *place)
{
	const struct mapping *mapping =
		address == UNKNOWN_ADDRESS ? NULL : listing_mapping(listing, item, address);

	return place_find(listing->feed->code, mapping, address, place);
}

struct error *listing_event(struct listing *listing, const struct item *item)
{
	static const char *const types[] = {
		[ITEM_GAP] = "gap",
		[ITEM_EXCEPTION] = "exception",
		[ITEM_EXCEPTION_RETURN] = "exception-return",
		[ITEM_TRACE_ON] = "trace-on",
		[ITEM_CONTEXT] = "context",
		[ITEM_ADDRESS] = "address",
		[ITEM_CYCLES] = "cycles",
		[ITEM_SOFTWARE] = "software",
	};
	const struct origin origin = origin_of(item);
	uint64_t address = item->kind == ITEM_EXCEPTION ? item->exception.address
			   : item->kind == ITEM_ADDRESS ? item->address
							: UNKNOWN_ADDRESS;
	struct place place, target;
	struct json json;

	TRY(listing_place(listing, item, address, &place));
	TRY(listing_place(listing, item,
			  item->kind == ITEM_EXCEPTION ? item->exception.target : UNKNOWN_ADDRESS,
			  &target));
	TRY(listing_begin_line(listing, types[item->kind], &origin, &json));
	if (listing->json)
		event_json(item, &place, &json);
	else
		event_print(item, &place, &target, listing->out);
	return listing_end_line(listing, &json);
}

struct error *listing_each_batch(struct listing *listing,
				 struct error *(*list)(void *context, const struct item *),
				 void *context)
{
	for (;;) {
		const struct item *item;

		TRY(listing_next(listing, &item));
		if (!item)
			return NULL;
		if (item->selected && item->kind == ITEM_RANGES)
			TRY(list(context, item));
		else if (item->selected && item_breaks_flow(item))
			TRY(listing_event(listing, item));
	}
}
