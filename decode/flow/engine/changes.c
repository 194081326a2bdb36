/*
 * A thread changes its process's code only inside a system call, and not in every one. So this
 * lists the thread's bursts of user code from the packets alone, gives each the spaces that its
 * time and its addresses allow, and narrows those by what can have happened between two bursts.
 * Every step only rules spaces out. If none is left the evidence is at fault, and time decides.
 */
#include "decode/flow/engine/changes.h"

#include "decode/flow/engine/binder.h"
#include "decode/flow/engine/cut.h"
#include "decode/flow/stream/source.h"
#include "decode/isa/svc.h"

#define SVC_REACH 16

/* What a thread did to its code between two bursts. */
enum deed {
	DID_ANYTHING,
	DID_NOTHING,
	DID_EXEC,
};

/* A thread's user code, from one stay in the kernel to the next. */
struct user_burst {
	const struct thread *thread;
	const struct chunk *chunk;
	uint64_t first_order, last_order; /* see binder.h */
	struct time_span when;
	struct view view;
	uint64_t start, return_address; /* the second is UNKNOWN_ADDRESS if no exception ended it */
	int syscall;                    /* that ended it, as svc_number() gives it */
	enum deed deed;                 /* since the burst before */
	size_t number;                  /* in the order of the scan */
	bool is_spare;                  /* it says no more than the next one with its view will */
};

enum phase {
	PHASE_OUTSIDE,
	PHASE_RUNNING,
	PHASE_AWAITS_RETURN_ADDRESS,
	PHASE_AWAITS_TIMESTAMP, /* the one that dates the exception */
};

struct scanner {
	struct cutter cutter;
	struct piece piece;
	struct binder binder;
	struct etm4_parser parser;
	enum phase phase;
	struct user_burst burst;
	uint64_t ticks, first_ticks;
	uint64_t entered; /* the order of the packet that led into user code, or 0 */
	bool is_stamped, is_done;
};

struct changer {
	bool is_wanted;            /* it made a change that needs placing */
	struct time_span untraced; /* holds all its runs on CPUs that have no trace */
};

struct scan {
	struct decoding *decoding;
	struct time_span span; /* of the changes that need placing */
	ARRAY(struct changer) threads;
	ARRAY(struct scanner) scanners;
	ARRAY(struct user_burst) bursts;
	struct map latest; /* by thread and source: the index of its last burst, plus one */
	struct streams *streams;
};

static struct view whole_life(const struct decoding *decoding, const struct thread *thread)
{
	return code_view(decoding->code, 0, thread, (struct time_span){ 0, UNKNOWN_TIME });
}

/* Addresses tell two spaces apart unless they overlap, but not which of many it was. */
static bool needs_placing(const struct decoding *decoding, struct view life,
			  const struct space *space)
{
	bool is_crowded = space - 1 > life.first &&
			  (!decoding_has_times(decoding) ||
			   (space->since - space[-1].since) / 2 <= decoding->clock.error);

	return space->changer && (is_crowded || space_replaces_code(space));
}

static struct time_span untraced_span(const struct thread *thread, const struct cpu_list *traced)
{
	struct time_span span = { UNKNOWN_TIME, 0 };

	for_each_nth (run, thread_nth_run, thread)
		if (run->cpu != UNKNOWN_ID && !cpu_list_has(traced, run->cpu))
			span = (struct time_span){ MIN(span.start, run->start), run->end };
	return span;
}

static struct error *find_changers(struct scan *scan)
{
	const struct decoding *decoding = scan->decoding;
	const struct sideband *sideband = decoding->recording->sideband;
	struct cpu_list traced = { 0 };

	array_for_each (source, &decoding->recording->sources)
		cpu_list_add(&traced, source->cpu);
	TRY_ALLOC(array_extend(&scan->threads, sideband_counts(sideband).threads));
	for_each_nth (thread, sideband_nth_thread, sideband) {
		struct view life = whole_life(decoding, thread);

		for (const struct space *space = life.first + 1;
		     thread == thread_process(thread) && space <= life.last; space++) {
			if (!needs_placing(decoding, life, space))
				continue;
			struct changer *changer = &scan->threads.items[space->changer->index];

			/* NOLINTNEXTLINE(*.NullDereference): every thread has an item. */
			if (!changer->is_wanted)
				*changer = (struct changer){ true, untraced_span(space->changer,
										 &traced) };
			scan->span.start = MIN(scan->span.start, space->since);
			scan->span.end = MAX(scan->span.end, space->since);
		}
	}
	return NULL;
}

/* What the burst's exception was, in a space that has `mapping` there. */
static struct error *syscall_in(struct code *code, const struct mapping *mapping,
				uint64_t return_address, int *syscall)
{
	uint64_t end = return_address - mapping->start;

	TRY(mapping_load(code, mapping));
	*syscall = mapping->region->bytes && end <= mapping->region->size
			   ? svc_number(mapping->region->bytes, end, SVC_REACH)
			   : UNKNOWN_SYSCALL;
	return NULL;
}

/* Rules out the spaces that lack the burst's code, and learns its system call from the others. */
static struct error *check_addresses(struct code *code, struct user_burst *burst, bool ends_in_svc)
{
	struct view fitting = { 0 };

	if (burst->view.last - burst->view.first >= MAX_SPACES_COMPARED)
		return NULL;
	for (const struct space *space = burst->view.first; space <= burst->view.last; space++) {
		const struct mapping *last =
			ends_in_svc ? space_find(space, burst->return_address - 1) : NULL;
		int syscall = NO_SYSCALL;

		if (last)
			TRY(syscall_in(code, last, burst->return_address, &syscall));
		if (!space_find(space, burst->start) || (ends_in_svc && syscall == NO_SYSCALL))
			continue;
		burst->syscall =
			!fitting.first || syscall == burst->syscall ? syscall : UNKNOWN_SYSCALL;
		fitting = (struct view){ fitting.first ?: space, space };
	}
	if (fitting.first)
		burst->view = fitting;
	return NULL;
}

/* Of many bursts in a row whose space is sure, only the first and the last are kept. */
static struct error *keep(struct scan *scan, uint32_t source, struct user_burst burst)
{
	struct map_entry *entry = map_add(&scan->latest, map_key(burst.thread->index, source));

	TRY_ALLOC(entry);
	struct user_burst *latest = entry->value ? &scan->bursts.items[entry->value - 1] : NULL;

	burst.is_spare = entry->value && burst.view.first == burst.view.last &&
			 view_equal(burst.view, latest->view);
	if (burst.is_spare && latest->is_spare) {
		burst.number = latest->number;
		*latest = burst;
		return NULL;
	}
	burst.number = scan->bursts.count;
	TRY_ALLOC(array_push(&scan->bursts, burst));
	entry->value = scan->bursts.count;
	return NULL;
}

static struct error *end_burst(struct scan *scan, struct scanner *scanner, size_t offset)
{
	struct user_burst *burst = &scanner->burst;
	const struct decoding *decoding = scan->decoding;
	const struct thread *thread = burst->thread;
	bool was_inside = scanner->phase != PHASE_OUTSIDE;

	scanner->phase = PHASE_OUTSIDE;
	if (!was_inside)
		return NULL;
	burst->when = time_of_ticks(decoding, burst->chunk, scanner->first_ticks,
				    scanner->is_stamped ? scanner->ticks : NO_LAST_TICKS);
	scanner->is_done = burst->when.start > scan->span.end;
	if (!thread || !scan->threads.items[thread->index].is_wanted)
		return NULL;
	if (decoding->clock.method != CLOCK_METHOD_NONE) {
		burst->first_order = scanner->first_ticks;
		burst->last_order = scanner->ticks;
	} else if (burst->return_address == UNKNOWN_ADDRESS) {
		burst->last_order = order_of_offset(&scanner->piece, offset);
	}
	burst->view = code_view(decoding->code, 0, thread, burst->when);
	TRY(check_addresses(decoding->code, burst,
			    burst->syscall == UNKNOWN_SYSCALL &&
				    burst->return_address != UNKNOWN_ADDRESS));
	return burst->first_order ? keep(scan, scanner->piece.source, *burst) : NULL;
}

static struct error *on_context(struct scan *scan, struct scanner *scanner,
				const struct etm4_packet *packet, size_t offset)
{
	struct binder *binder = &scanner->binder;
	struct context news = context_of_packet(packet);
	struct context context = binder_next_context(binder, offset, &news);

	binder_context(binder, offset, &context);
	if (context.exception_level)
		scanner->entered = 0;
	else if (!scanner->entered && scanner->phase != PHASE_RUNNING)
		scanner->entered = order_of_offset(&scanner->piece, offset);
	if (scanner->phase == PHASE_RUNNING &&
	    (context.exception_level || binder->thread != scanner->burst.thread))
		return end_burst(scan, scanner, offset);
	return NULL;
}

static struct error *on_address(struct scan *scan, struct scanner *scanner, uint64_t address,
				size_t offset)
{
	const struct binder *binder = &scanner->binder;

	if (scanner->phase == PHASE_AWAITS_RETURN_ADDRESS) {
		scanner->burst.return_address = address;
		scanner->burst.last_order = order_of_offset(&scanner->piece, offset);
		scanner->phase = PHASE_AWAITS_TIMESTAMP;
	} else if (scanner->phase != PHASE_RUNNING && !binder->context.exception_level &&
		   !(address >> 63)) {
		TRY(end_burst(scan, scanner, offset));
		scanner->burst =
			(struct user_burst){ binder->thread,
					     binder->chunk,
					     scanner->entered
						     ?: order_of_offset(&scanner->piece, offset),
					     .start = address,
					     .return_address = UNKNOWN_ADDRESS,
					     .syscall = NO_SYSCALL };
		scanner->first_ticks = scanner->ticks;
		scanner->entered = 0;
		scanner->is_stamped = false;
		scanner->phase = PHASE_RUNNING;
	}
	return NULL;
}

static struct error *on_packet(struct scan *scan, struct scanner *scanner, enum etm4_kind kind,
			       const struct etm4_packet *packet)
{
	size_t offset = packet->start - scanner->piece.bytes.items;

	if (packet->has_context)
		TRY(on_context(scan, scanner, packet, offset));
	switch (kind) {
	case ETM4_IS_ADDRESS:
		return on_address(scan, scanner, packet->value, offset);
	case ETM4_IS_EXCEPTION:
		if (scanner->phase != PHASE_RUNNING)
			return NULL;
		scanner->phase = PHASE_AWAITS_RETURN_ADDRESS;
		if (packet->value == EXCEPTION_CALL)
			scanner->burst.syscall = UNKNOWN_SYSCALL;
		return NULL;
	case ETM4_IS_TIMESTAMP:
		if (scan->decoding->clock.method == CLOCK_METHOD_NONE || !packet->value)
			return NULL;
		scanner->ticks = scanner->binder.ticks = packet->value;
		if (!scanner->is_stamped)
			scanner->first_ticks = packet->value;
		scanner->is_stamped = true;
		return scanner->phase == PHASE_AWAITS_TIMESTAMP ? end_burst(scan, scanner, offset)
								: NULL;
	case ETM4_IS_TRACE_ON:
		binder_trace_on(&scanner->binder, offset);
		scanner->entered = order_of_offset(&scanner->piece, offset);
		return end_burst(scan, scanner, offset);
	case ETM4_IS_OVERFLOW:
	case ETM4_IS_INVALID:
		return end_burst(scan, scanner, offset);
	default:
		return NULL;
	}
}

static struct error *scan_piece(struct scan *scan, struct scanner *scanner)
{
	struct etm4_parser *parser = &scanner->parser;
	const struct piece *piece = &scanner->piece;
	struct etm4_packet packet;

	binder_begin(&scanner->binder, scan->decoding, piece);
	scanner->is_done = scanner->binder.chunk->start > scan->span.end;
	if (scanner->binder.chunk->end < scan->span.start)
		return NULL;
	if (!piece->continues)
		*parser = (struct etm4_parser){ .format = source_format(scanner->binder.source) };
	if (piece->first)
		scanner->ticks = scanner->entered = 0;
	parser->next = piece->bytes.items;
	parser->end = parser->next + piece->bytes.count;
	for (enum etm4_kind kind;
	     !scanner->is_done && (kind = parse_past_atoms(parser, &packet)) != ETM4_IS_END;) {
		TRY(on_packet(scan, scanner, kind, &packet));
		if (kind == ETM4_IS_INVALID)
			parser->next = etm4_find_sync(parser->next + 1, parser->end) ?: parser->end;
	}
	return piece->last ? end_burst(scan, scanner, piece->bytes.count) : NULL;
}

/* Always goes on with the source that is furthest back, so that the trace is read once. */
static struct error *list_bursts(struct scan *scan)
{
	const struct recording *recording = scan->decoding->recording;

	TRY_ALLOC(array_extend(&scan->scanners, recording->sources.count));
	TRY(streams_open(recording, scan->decoding->clock.method == CLOCK_METHOD_NONE,
			 &scan->streams));
	for (;;) {
		uint64_t furthest_back = UINT64_MAX;
		uint32_t source = 0;
		bool found;

		for (uint32_t i = 0; i < recording->sources.count; i++) {
			if (scan->scanners.items[i].is_done ||
			    !source_is_plain(&recording->sources.items[i]) ||
			    streams_position(scan->streams, i) >= furthest_back)
				continue;
			furthest_back = streams_position(scan->streams, i);
			source = i;
		}
		if (furthest_back == UINT64_MAX)
			return NULL;
		struct scanner *scanner = &scan->scanners.items[source];

		TRY(cut_piece(scan->decoding, scan->streams, source, &scanner->cutter,
			      &scanner->piece, &found));
		if (found)
			TRY(scan_piece(scan, scanner));
		scanner->is_done |= !found;
	}
}

static bool may_map_code(int syscall)
{
	return syscall == UNKNOWN_SYSCALL || syscall == SYSCALL_MMAP ||
	       syscall == SYSCALL_MPROTECT || syscall == SYSCALL_PKEY_MPROTECT ||
	       syscall == SYSCALL_MREMAP || syscall == SYSCALL_SHMAT ||
	       syscall == SYSCALL_REMAP_FILE_PAGES || syscall == SYSCALL_BRK;
}

static enum deed deed_between(const struct scan *scan, const struct user_burst *before,
			      const struct user_burst *after)
{
	struct time_span untraced = scan->threads.items[before->thread->index].untraced;
	/* A buffer of one thread ends a chunk at each switch, and loses nothing by that. */
	bool is_unbroken = before->chunk == after->chunk ||
			   (before->chunk + 1 == after->chunk && before->chunk->thread &&
			    !before->chunk->truncated && !after->chunk->truncated &&
			    !scan->decoding->recording->losses.count);

	if (!is_unbroken ||
	    (before->view.first == before->view.last && view_equal(before->view, after->view)) ||
	    (untraced.start < after->when.end && untraced.end > before->when.start))
		return DID_ANYTHING;
	if (after->start == before->return_address)
		return may_map_code(before->syscall) ? DID_ANYTHING : DID_NOTHING;
	return before->syscall == SYSCALL_EXECVE || before->syscall == SYSCALL_EXECVEAT
		       ? DID_EXEC
		       : DID_ANYTHING;
}

static void narrow_forwards(const struct user_burst *before, struct user_burst *after,
			    enum deed deed)
{
	const struct space *first = before->view.first, *last = before->view.last;

	while (deed == DID_EXEC && first <= after->view.last &&
	       first->execs == before->view.first->execs)
		first++;
	after->view.first = MAX(after->view.first, first);
	while (deed == DID_NOTHING && last < after->view.last && last[1].changer != after->thread)
		last++;
	if (deed == DID_NOTHING)
		after->view.last = MIN(after->view.last, last);
}

static void narrow_backwards(struct user_burst *before, const struct user_burst *after,
			     enum deed deed)
{
	const struct space *first = after->view.first;

	before->view.last = MIN(before->view.last, after->view.last);
	while (deed == DID_EXEC && before->view.last > before->view.first &&
	       before->view.last->execs == after->view.last->execs)
		before->view.last--;
	while (deed == DID_NOTHING && first > before->view.first && first->changer != after->thread)
		first--;
	if (deed == DID_NOTHING)
		before->view.first = MAX(before->view.first, first);
}

/* False if no space is left for some burst. */
static bool narrow(const struct scan *scan, struct user_burst *bursts, size_t count)
{
	for (size_t i = 1; i < count; i++)
		bursts[i].deed = deed_between(scan, &bursts[i - 1], &bursts[i]);
	for (size_t i = 1; i < count; i++) {
		narrow_forwards(&bursts[i - 1], &bursts[i], bursts[i].deed);
		if (bursts[i].view.first > bursts[i].view.last)
			return false;
	}
	for (size_t i = count - 1; i > 0; i--) {
		narrow_backwards(&bursts[i - 1], &bursts[i], bursts[i].deed);
		if (bursts[i - 1].view.first > bursts[i - 1].view.last)
			return false;
	}
	return true;
}

static void bound_changes(struct change_bounds *changes, const struct user_burst *burst)
{
	struct change_bounds *done = &changes[burst->view.first->index];

	done->first_after = MIN(done->first_after, burst->first_order);
	if (burst->view.last->until == UNKNOWN_TIME)
		return;
	struct change_bounds *next = &changes[burst->view.last->index + 1];

	next->last_before = MAX(next->last_before, burst->last_order);
}

/* What came before one change came before all later ones, and the other way round. */
static void spread_bounds(struct change_bounds *changes, struct view life)
{
	for (uint32_t i = life.first->index; i < life.last->index; i++)
		changes[i + 1].last_before =
			MAX(changes[i + 1].last_before, changes[i].last_before);
	for (uint32_t i = life.last->index; i > life.first->index; i--)
		changes[i - 1].first_after =
			MIN(changes[i - 1].first_after, changes[i].first_after);
}

static int by_thread_and_order(const void *left, const void *right)
{
	const struct user_burst *a = left, *b = right;

	return COMPARE(a->thread->index, b->thread->index) ?: COMPARE(a->first_order, b->first_order) ?: COMPARE(a->last_order, b->last_order) ?: COMPARE(a->number, b->number);
}

static void free_scan(struct scan *scan)
{
	array_for_each (scanner, &scan->scanners) {
		array_free(&scanner->piece.bytes);
		array_free(&scanner->piece.marks);
	}
	array_free(&scan->scanners);
	array_free(&scan->threads);
	array_free(&scan->bursts);
	map_free(&scan->latest);
	streams_close(scan->streams);
}

struct error *changes_place(struct decoding *decoding)
{
	CLEANUP(free_scan) struct scan scan = { decoding, .span.start = UNKNOWN_TIME };

	TRY(find_changers(&scan));
	if (!scan.span.end)
		return NULL;
	TRY(list_bursts(&scan));
	array_sort(&scan.bursts, by_thread_and_order);
	for (size_t i = 0; i < decoding->tables.space_count; i++)
		TRY_ALLOC(array_push(&decoding->changes, (struct change_bounds){ 0, UINT64_MAX }));
	for (size_t first = 0, end = 0; first < scan.bursts.count; first = end) {
		struct user_burst *bursts = scan.bursts.items;

		while (end < scan.bursts.count && bursts[end].thread == bursts[first].thread)
			end++;
		if (narrow(&scan, bursts + first, end - first))
			for (size_t i = first; i < end; i++)
				bound_changes(decoding->changes.items, &bursts[i]);
	}
	for_each_nth (thread, sideband_nth_thread, decoding->recording->sideband)
		if (thread == thread_process(thread))
			spread_bounds(decoding->changes.items, whole_life(decoding, thread));
	return NULL;
}
