/*
 * Replays each process's mappings. Names come from the kernel's records and stacks from system
 * calls. The two are kept apart, because a record covers all that the kernel merged a mapping with.
 */
#include "decode/profile/memory_map.h"

#include "common/partition.h"
#include "decode/kernel/syscalls.h"

#define PAGE_SIZE_AT_LEAST 4096
#define ARM64_MAP_ANONYMOUS 0x20

struct area {
	uint64_t start, end;
	struct fault_mapping mapping;
};

struct areas {
	ARRAY(struct area); /* by address; they do not overlap */
};

struct process_map {
	struct areas recorded, made;
	uint64_t heap_end;
};

/* In the order in which those of one time apply. */
enum change_kind {
	CHANGE_FORK,
	CHANGE_EXEC,
	CHANGE_RECORD,
	CHANGE_CALL_BEGINS, /* another thread may reuse an address before munmap returns */
	CHANGE_CALL_ENDS,
	CHANGE_FAULT,
};

struct change {
	uint64_t time;
	enum change_kind kind;
	const struct thread *thread;
	const void *what; /* a mapping_record or a placed_event */
};

struct replay {
	ARRAY(struct change) changes;
	ARRAY(struct process_map) processes; /* by leader */
};

static size_t first_ending_after(const struct areas *areas, uint64_t address)
{
	return PARTITION_POINT(i, areas->count, areas->items[i].end <= address);
}

static const struct area *area_at(const struct areas *areas, uint64_t address)
{
	size_t at = first_ending_after(areas, address);

	return at < areas->count && areas->items[at].start <= address ? &areas->items[at] : NULL;
}

/* Puts `mapping` over whatever was there, or with NULL leaves a hole. */
static struct error *cover(struct areas *areas, uint64_t start, uint64_t size,
			   const struct fault_mapping *mapping)
{
	uint64_t end = start + roundup(size, PAGE_SIZE_AT_LEAST);
	size_t first = first_ending_after(areas, start), last = first, count = 0;
	struct area parts[3];

	if (end <= start)
		return NULL;
	while (last < areas->count && areas->items[last].start < end)
		last++;
	if (first < last && areas->items[first].start < start)
		parts[count++] = (struct area){ areas->items[first].start, start,
						areas->items[first].mapping };
	if (mapping)
		parts[count++] = (struct area){ start, end, *mapping };
	if (first < last && areas->items[last - 1].end > end)
		parts[count++] = (struct area){ end, areas->items[last - 1].end,
						areas->items[last - 1].mapping };
	TRY_ALLOC(array_reserve(areas, areas->count + COUNT_OF(parts)));
	memmove(areas->items + first + count, areas->items + last,
		(areas->count - last) * sizeof *parts);
	memcpy(areas->items + first, parts, count * sizeof *parts);
	areas->count = areas->count - (last - first) + count;
	return NULL;
}

static struct error *copy_areas(struct areas *to, const struct areas *from)
{
	to->count = 0;
	array_for_each (area, from)
		TRY_ALLOC(array_push(to, *area));
	return NULL;
}

bool changes_mappings(const struct kernel_event *event)
{
	return event->kind == KERNEL_EVENT_SYSCALL && event->syscall.returned &&
	       event->syscall.arguments && !syscall_error(event) &&
	       strcmp(event->name, UNNAMED_SYSCALL) != 0 &&
	       (syscall_returns_address(event) || event->syscall.number == SYSCALL_MUNMAP);
}

static struct error *begin_call(struct process_map *process, const struct kernel_event *event)
{
	uint64_t start = syscall_argument(event, 0), size = syscall_argument(event, 1);

	if (event->syscall.number == SYSCALL_MUNMAP)
		TRY(cover(&process->recorded, start, size, NULL));
	if (event->syscall.number == SYSCALL_MUNMAP || event->syscall.number == SYSCALL_MREMAP)
		TRY(cover(&process->made, start, size, NULL));
	return NULL;
}

static struct error *end_call(struct process_map *process, const struct placed_event *call)
{
	const struct kernel_event *event = call->event;
	uint64_t start = event->syscall.result;
	struct fault_mapping mapping = { .stack = call->stack };
	const struct area *old;

	switch (event->syscall.number) {
	case SYSCALL_MMAP:
		mapping.size = syscall_argument(event, 1);
		if (syscall_argument(event, 3) & ARM64_MAP_ANONYMOUS)
			mapping.name = "[anon]";
		break;
	case SYSCALL_MREMAP:
		old = area_at(&process->recorded, syscall_argument(event, 0));
		mapping.size = syscall_argument(event, 2);
		mapping.name = old ? old->mapping.name : NULL;
		break;
	case SYSCALL_BRK:
		start = process->heap_end;
		process->heap_end = event->syscall.result;
		mapping.size = start && process->heap_end > start ? process->heap_end - start : 0;
		mapping.name = "[heap]";
		break;
	default:
		break;
	}
	return cover(&process->made, start, mapping.size, &mapping);
}

static struct fault_mapping mapping_at(const struct process_map *process, uint64_t address)
{
	const struct area *made = area_at(&process->made, address);
	const struct area *recorded = area_at(&process->recorded, address);
	struct fault_mapping mapping = { 0 };

	if (made || recorded)
		mapping = (made ? made : recorded)->mapping;
	if (!mapping.name && recorded)
		mapping.name = recorded->mapping.name;
	return mapping;
}

static struct process_map *process_of(const struct replay *replay, const struct thread *thread)
{
	return &replay->processes.items[(thread->leader ? thread->leader : thread)->index];
}

static struct error *apply(struct replay *replay, const struct change *change)
{
	struct process_map *process = process_of(replay, change->thread), *parent;
	const struct mapping_record *record = change->what;
	const struct placed_event *call = change->what;

	switch (change->kind) {
	case CHANGE_FORK:
		parent = process_of(replay, change->thread->parent);
		if (parent == process)
			return NULL;
		process->heap_end = parent->heap_end;
		TRY(copy_areas(&process->recorded, &parent->recorded));
		return copy_areas(&process->made, &parent->made);
	case CHANGE_EXEC:
		process->recorded.count = process->made.count = process->heap_end = 0;
		return NULL;
	case CHANGE_RECORD:
		return cover(&process->recorded, record->start, record->size,
			     &(struct fault_mapping){
				     strcmp(record->path, "//anon") == 0 ? "[anon]" : record->path,
				     record->size, NO_STACK });
	case CHANGE_CALL_BEGINS:
		return begin_call(process, call->event);
	default:
		return end_call(process, call);
	}
}

static struct error *add_change(struct replay *replay, uint64_t time, enum change_kind kind,
				const struct thread *thread, const void *what)
{
	TRY_ALLOC(array_push(&replay->changes, (struct change){ time, kind, thread, what }));
	return NULL;
}

static struct error *add_sideband(struct replay *replay, const struct sideband *sideband)
{
	for_each_nth (thread, sideband_nth_thread, sideband) {
		if (thread->parent && thread->start)
			TRY(add_change(replay, thread->start, CHANGE_FORK, thread, thread));
		for (size_t n = 0; n < thread_execs_by(thread, UNKNOWN_TIME); n++)
			TRY(add_change(replay, thread_exec_time(thread, n), CHANGE_EXEC, thread,
				       NULL));
	}
	for_each_nth (record, sideband_nth_mapping, sideband)
		if (record->thread)
			TRY(add_change(replay, record->time, CHANGE_RECORD, record->thread,
				       record));
	return NULL;
}

static struct error *add_event(struct replay *replay, const struct placed_event *placed)
{
	const struct kernel_event *event = placed->event;

	if (event->kind == KERNEL_EVENT_FAULT)
		return add_change(replay, event->time, CHANGE_FAULT, placed->thread, placed);
	TRY(add_change(replay, event->time, CHANGE_CALL_BEGINS, placed->thread, placed));
	return add_change(replay, event->end_time, CHANGE_CALL_ENDS, placed->thread, placed);
}

static int by_time(const void *one, const void *other)
{
	const struct change *a = one, *b = other;
	int order = COMPARE(a->time, b->time);

	order = order ? order : COMPARE(a->kind, b->kind);
	order = order ? order : COMPARE(a->thread->index, b->thread->index);
	return order ? order : COMPARE(a->what, b->what);
}

static void free_replay(struct replay *replay)
{
	array_for_each (process, &replay->processes) {
		array_free(&process->recorded);
		array_free(&process->made);
	}
	array_free(&replay->processes);
	array_free(&replay->changes);
}

struct error *locate_faults(const struct recording *recording, const struct placed_event *events,
			    size_t count,
			    struct error *(*visit)(void *context, const struct placed_event *fault,
						   const struct fault_mapping *),
			    void *context)
{
	CLEANUP(free_replay) struct replay replay = { 0 };

	TRY_ALLOC(array_extend(&replay.processes, sideband_counts(recording->sideband).threads));
	TRY(add_sideband(&replay, recording->sideband));
	for (size_t i = 0; i < count; i++)
		TRY(add_event(&replay, &events[i]));
	array_sort(&replay.changes, by_time);
	array_for_each (change, &replay.changes) {
		if (change->kind != CHANGE_FAULT) {
			TRY(apply(&replay, change));
			continue;
		}
		const struct placed_event *fault = change->what;
		struct fault_mapping mapping =
			mapping_at(process_of(&replay, fault->thread), fault->event->fault.address);

		TRY(visit(context, fault, &mapping));
	}
	return NULL;
}
