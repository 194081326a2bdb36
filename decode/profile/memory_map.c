/*
 * Follows each process's mappings. Names come from the kernel's records and stacks from system
 * calls. The two are kept apart, because a record covers all that the kernel merged a mapping with.
 */
#include "decode/profile/memory_map.h"

#include "common/range_tree.h"
#include "decode/kernel/syscalls.h"

#define PAGE_SIZE_AT_LEAST 4096
#define ARM64_MAP_ANONYMOUS 0x20

struct process_map {
	range_tree recorded; /* of mapping_record */
	range_tree made;     /* of fault_mapping */
	uint64_t heap_end;
};

/* In the order in which those of one time apply. */
enum step_kind {
	STEP_CALL_BEGINS, /* another thread may reuse an address before munmap returns */
	STEP_CALL_ENDS,
	STEP_FAULT,
};

struct step {
	uint64_t time;
	enum step_kind kind;
	const struct placed_event *placed;
};

struct replay {
	const struct sideband *sideband;
	size_t changes_done;
	struct spill *spill; /* of the steps, and of what calls made */
	ARRAY(struct step) steps;
	ARRAY(struct process_map) processes; /* by leader */
	struct forest forest;
};

static struct error *cover(struct replay *replay, range_tree *tree, uint64_t start, uint64_t size,
			   const void *value)
{
	return tree_put(&replay->forest, tree, start, start + roundup(size, PAGE_SIZE_AT_LEAST),
			value);
}

static struct process_map *process_of(const struct replay *replay, const struct thread *thread)
{
	return &replay->processes.items[thread_process(thread)->index];
}

static struct fault_mapping recorded_at(const struct replay *replay,
					const struct process_map *process, uint64_t address)
{
	const struct mapping_record *record =
		tree_find(&replay->forest, process->recorded, address);

	if (!record)
		return (struct fault_mapping){ 0 };
	return (struct fault_mapping){ strcmp(record->path, "//anon") == 0 ? "[anon]"
									   : record->path,
				       record->size, NO_STACK };
}

bool changes_mappings(const struct kernel_event *event)
{
	return event->kind == KERNEL_EVENT_SYSCALL && event->syscall.returned &&
	       event->syscall.arguments && !syscall_error(event) &&
	       strcmp(event->name, UNNAMED_SYSCALL) != 0 &&
	       (syscall_returns_address(event) || event->syscall.number == SYSCALL_MUNMAP);
}

static struct error *begin_call(struct replay *replay, struct process_map *process,
				const struct kernel_event *event)
{
	uint64_t start = syscall_argument(event, 0), size = syscall_argument(event, 1);

	if (event->syscall.number == SYSCALL_MUNMAP)
		TRY(cover(replay, &process->recorded, start, size, NULL));
	if (event->syscall.number == SYSCALL_MUNMAP || event->syscall.number == SYSCALL_MREMAP)
		TRY(cover(replay, &process->made, start, size, NULL));
	return NULL;
}

static struct error *end_call(struct replay *replay, struct process_map *process,
			      const struct placed_event *call)
{
	const struct kernel_event *event = call->event;
	uint64_t start = event->syscall.result;
	struct fault_mapping mapping = { .stack = call->stack };

	switch (event->syscall.number) {
	case SYSCALL_MMAP:
		mapping.size = syscall_argument(event, 1);
		if (syscall_argument(event, 3) & ARM64_MAP_ANONYMOUS)
			mapping.name = "[anon]";
		break;
	case SYSCALL_MREMAP:
		mapping.size = syscall_argument(event, 2);
		mapping.name = recorded_at(replay, process, syscall_argument(event, 0)).name;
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
	void *kept;

	TRY(spill_alloc(replay->spill, sizeof mapping, &kept));
	return cover(replay, &process->made, start, mapping.size,
		     memcpy(kept, &mapping, sizeof mapping));
}

static struct fault_mapping mapping_at(const struct replay *replay,
				       const struct process_map *process, uint64_t address)
{
	const struct fault_mapping *made = tree_find(&replay->forest, process->made, address);
	struct fault_mapping recorded = recorded_at(replay, process, address);

	return made ? (struct fault_mapping){ made->name ?: recorded.name, made->size, made->stack }
		    : recorded;
}

static struct error *apply_changes_until(struct replay *replay, uint64_t time)
{
	for (const struct memory_change *change;
	     (change = sideband_nth_change(replay->sideband, replay->changes_done)) &&
	     change->time <= time;
	     replay->changes_done++) {
		struct process_map *process = process_of(replay, change->thread);
		const struct mapping_record *record = change->mapping;

		if (record) {
			TRY(cover(replay, &process->recorded, record->start, record->size, record));
		} else if (change->kind == MEMORY_FORK) {
			forest_freeze(&replay->forest);
			*process = *process_of(replay, change->thread->parent);
		} else {
			*process = (struct process_map){ 0 };
		}
	}
	return NULL;
}

static int by_time(const void *one, const void *other)
{
	const struct step *a = one, *b = other;

	return COMPARE(a->time, b->time) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->placed->thread->index, b->placed->thread->index) ?: COMPARE(a->placed, b->placed);
}

static struct error *list_steps(struct replay *replay, const struct placed_event *events,
				size_t count)
{
	for (const struct placed_event *placed = events; placed < events + count; placed++) {
		const struct kernel_event *event = placed->event;
		enum step_kind kind =
			event->kind == KERNEL_EVENT_FAULT ? STEP_FAULT : STEP_CALL_BEGINS;

		TRY(spill_push(replay->spill, &replay->steps,
			       (struct step){ event->time, kind, placed }));
		if (kind != STEP_FAULT)
			TRY(spill_push(replay->spill, &replay->steps,
				       (struct step){ event->end_time, STEP_CALL_ENDS, placed }));
	}
	return spill_sort(replay->spill, &replay->steps, by_time);
}

static void free_replay(struct replay *replay)
{
	spill_array_free(replay->spill, &replay->steps);
	array_free(&replay->processes);
	array_free(&replay->forest.nodes);
}

struct error *locate_faults(const struct recording *recording, const struct placed_event *events,
			    size_t count,
			    struct error *(*visit)(void *context, const struct placed_event *fault,
						   const struct fault_mapping *),
			    void *context)
{
	CLEANUP(free_replay)
	struct replay replay = { .sideband = recording->sideband,
				 .spill = sideband_spill(recording->sideband) };

	TRY_ALLOC(array_extend(&replay.processes, sideband_counts(replay.sideband).threads));
	TRY(list_steps(&replay, events, count));
	array_for_each (step, &replay.steps) {
		const struct placed_event *placed = step->placed;
		struct process_map *process = process_of(&replay, placed->thread);

		TRY(apply_changes_until(&replay, step->time));
		if (step->kind == STEP_CALL_BEGINS) {
			TRY(begin_call(&replay, process, placed->event));
		} else if (step->kind == STEP_CALL_ENDS) {
			TRY(end_call(&replay, process, placed));
		} else {
			struct fault_mapping mapping =
				mapping_at(&replay, process, placed->event->fault.address);

			TRY(visit(context, placed, &mapping));
		}
	}
	return NULL;
}
