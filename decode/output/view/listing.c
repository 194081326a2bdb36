/* Lays out the columns that begin each line of a listing. */
#include "decode/output/view/listing.h"

#include "common/text.h"
#include "decode/output/summary.h"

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

struct error *listing_open(struct listing *listing, const struct feed *feed, bool json, FILE *out)
{
	*listing = (struct listing){
		.feed = feed,
		.json = json,
		.out = out,
		.buffer = { .out = out },
		.tables = code_tables(feed->code),
		.blocks = flow_blocks(feed->flow),
	};
	choose_widths(listing);
	TRY(line_buffer_make_room(&listing->buffer, 0));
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

static struct piece add_json_time(struct line_head *head, uint64_t time)
{
	char digits[24], *end = digits + sizeof digits, *at = head->text + head->fixed_size;

	if (time == UNKNOWN_TIME) {
		at = stpcpy(at, "null");
	} else {
		const char *start = put_digits_before(end, time, 1);

		at = mempcpy(at, start, end - start);
	}
	return (struct piece){ head->text, at - head->text };
}

static struct piece add_text_time(struct line_head *head, uint64_t time, int width)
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
	return (struct piece){ start, fixed - start + head->fixed_size };
}

static bool same_place(const struct origin *a, const struct origin *b)
{
	return a->source == b->source && a->trace_id == b->trace_id && a->cpu == b->cpu &&
	       a->thread == b->thread;
}

struct piece listing_head(struct listing *listing, const char *type, const struct origin *origin)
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
