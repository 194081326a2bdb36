/* Keeps the last few pages, and decodes another from the checkpoint before it. */
#include "decode/debug/steps.h"

#include "common/partition.h"

#define KEPT_PAGES 12

/* On the way back, so many pages are decoded in one go, as the walk passes them anyway. */
#define PAGES_BACK (KEPT_PAGES / 2)

#define CALLS_PER_BLOCK 4096

struct page {
	uint64_t first, last_use; /* the second is 0 unless it is whole */
	struct step *steps;
	ARRAY(struct open_call *) blocks; /* of its calls, which must not move */
	size_t calls;
};

/* A thread's open calls, as far as the walk has come. */
struct call_stack {
	ARRAY(struct open_call) calls;
	size_t kept;                       /* so many of the outermost have copies in that page, */
	uint64_t page;                     /* by the count of those begun, */
	const struct open_call *innermost; /* and this is the last of them */
};

struct steps {
	struct job *job;
	struct index index;
	struct page pages[KEPT_PAGES], *recent;
	uint64_t uses, pages_begun;

	uint64_t next;                   /* the number of the walk's next step */
	const struct walk_event *event;  /* that has it, or NULL */
	size_t done;                     /* of that one's steps */
	uint64_t instructions;           /* in those */
	ARRAY(struct call_stack) stacks; /* by thread */
};

struct error *steps_open(struct job *job, struct steps **result)
{
	struct steps *steps = *result = calloc(1, sizeof *steps);

	TRY_ALLOC(steps);
	steps->job = job;
	const struct job_observer observer = job->observer;

	/* Only the building of the index is worth telling of. */
	job->observer.progress = NULL;
	TRY(job_start(job, (struct needs){ STAGE_WALK,
					   .wants = WANT_FRAMES | WANT_RANGES | WANT_ITEMS }));
	job->indexing.flow.progress = observer.progress;
	return index_open(&steps->index, &job->feed, job->walk, &job->indexing);
}

void steps_close(struct steps *steps)
{
	if (!steps)
		return;
	for (struct page *page = steps->pages; page < steps->pages + KEPT_PAGES; page++) {
		array_for_each (block, &page->blocks)
			free(*block);
		array_free(&page->blocks);
		free(page->steps);
	}
	array_for_each (stack, &steps->stacks)
		array_free(&stack->calls);
	array_free(&steps->stacks);
	index_close(&steps->index);
	free(steps);
}

const struct index *steps_index(const struct steps *steps)
{
	return &steps->index;
}

uint64_t steps_count(const struct steps *steps)
{
	return array_last(&steps->index.checkpoints)->steps;
}

static size_t steps_in(const struct walk_event *event)
{
	if (event->kind == WALK_RANGES)
		return event->item.ranges.count;
	return event->kind == WALK_ITEM &&
	       (event->item.kind == ITEM_EXCEPTION || event->item.kind == ITEM_GAP);
}

static struct error *take_event(struct steps *steps)
{
	TRY(walk_next(steps->job->walk, &steps->event));
	const struct walk_event *event = steps->event;

	if (!event)
		return error_new("%s changed while it was read", steps->job->recording->path);
	TRY_ALLOC(array_extend(&steps->stacks, (size_t)event->thread->index + 1));
	struct call_stack *stack = &steps->stacks.items[event->thread->index];

	steps->done = steps->instructions = 0;
	if (event->kind == WALK_ENTER)
		TRY_ALLOC(array_push(&stack->calls,
				     (struct open_call){ event->frame.function,
							 event->frame.return_place, NULL }));
	if (event->kind == WALK_EXIT && stack->kept > --stack->calls.count) {
		stack->kept--;
		stack->innermost =
			stack->page == steps->pages_begun ? stack->innermost->outer : NULL;
	}
	return NULL;
}

/* Copies the calls that the page lacks. */
static struct error *keep_calls(struct steps *steps, struct page *page, struct call_stack *stack)
{
	if (stack->page != steps->pages_begun) {
		stack->page = steps->pages_begun;
		stack->kept = 0;
		stack->innermost = NULL;
	}
	for (; stack->kept < stack->calls.count; stack->kept++, page->calls++) {
		size_t block = page->calls / CALLS_PER_BLOCK;

		TRY_ALLOC(array_extend(&page->blocks, block + 1));
		if (!page->blocks.items[block])
			TRY_ALLOC(page->blocks.items[block] =
					  calloc(CALLS_PER_BLOCK, sizeof(struct open_call)));
		struct open_call *copy = &page->blocks.items[block][page->calls % CALLS_PER_BLOCK];

		*copy = stack->calls.items[stack->kept];
		copy->outer = stack->innermost;
		stack->innermost = copy;
	}
	return NULL;
}

static struct step step_of(const struct steps *steps)
{
	const struct walk_event *event = steps->event;
	const struct item *item = &event->item;
	struct step step = { item->kind, item->source, event->thread, item->time,
			     .instructions = event->instructions + steps->instructions };

	if (item->kind == ITEM_EXCEPTION) {
		step.address = item->exception.address;
		step.exception = item->exception.type;
	} else if (item->kind == ITEM_GAP) {
		step.reason = item->gap.reason;
		step.cause = item->gap.cause;
	} else {
		const struct range range = item->ranges.items[steps->done];
		const struct block *block = &flow_blocks(steps->job->feed.flow)[range_block(range)];

		step.mapping = code_tables(steps->job->code).mappings[range.mapping];
		step.address = step.mapping->start + block->offset;
		step.length = block->insns;
		step.is_a64 = block->isa == ISA_A64;
	}
	return step;
}

/* Walks on to `end`, and puts the steps into `page` unless that is NULL. */
static struct error *walk_to(struct steps *steps, uint64_t end, struct page *page)
{
	while (steps->next < end) {
		while (!steps->event || steps->done == steps_in(steps->event))
			TRY(take_event(steps));
		size_t left = steps_in(steps->event) - steps->done;

		if (!page && steps->next + left <= end) {
			steps->next += left;
			steps->done += left;
			continue;
		}
		struct step step = step_of(steps);
		struct call_stack *stack = &steps->stacks.items[step.thread->index];

		if (page) {
			TRY(keep_calls(steps, page, stack));
			step.call = stack->innermost;
			page->steps[steps->next - page->first] = step;
		}
		steps->instructions += step.kind == ITEM_RANGES ? step.length : 0;
		steps->done++;
		steps->next++;
	}
	return NULL;
}

static size_t checkpoint_before(const struct steps *steps, uint64_t number)
{
	const struct checkpoint *checkpoints = steps->index.checkpoints.items;

	return PARTITION_POINT(i, steps->index.checkpoints.count - 1,
			       checkpoints[i].steps <= number) -
	       1;
}

static struct error *go_near(struct steps *steps, uint64_t number)
{
	size_t checkpoint = checkpoint_before(steps, number);
	uint64_t start = steps->index.checkpoints.items[checkpoint].steps;

	if (start <= steps->next && steps->next <= number)
		return NULL;
	while (walk_queued(steps->job->walk))
		TRY(take_event(steps));
	steps->event = NULL;
	steps->next = start;
	return index_seek(&steps->index, checkpoint);
}

static struct page *find_page(struct steps *steps, uint64_t first)
{
	for (struct page *page = steps->pages; page < steps->pages + KEPT_PAGES; page++)
		if (page->last_use && page->first == first)
			return page;
	return NULL;
}

static struct error *decode_page(struct steps *steps, uint64_t first)
{
	struct page *page = steps->pages;

	for (struct page *other = page; other < steps->pages + KEPT_PAGES; other++)
		page = other->last_use < page->last_use ? other : page;
	*page = (struct page){ first, .steps = page->steps, .blocks = page->blocks };
	if (!page->steps)
		TRY_ALLOC(page->steps = calloc(PAGE_STEPS, sizeof *page->steps));
	steps->pages_begun++;
	TRY(go_near(steps, first));
	TRY(walk_to(steps, first, NULL));
	TRY(walk_to(steps, MIN(first + PAGE_STEPS, steps_count(steps)), page));
	page->last_use = ++steps->uses;
	return NULL;
}

static struct error *open_page(struct steps *steps, uint64_t first)
{
	bool goes_back = steps->recent && steps->recent->first == first + PAGE_STEPS;
	uint64_t passed = steps->index.checkpoints.items[checkpoint_before(steps, first)].steps;
	uint64_t from = first;

	steps->recent = NULL;
	for (int i = 1; goes_back && i < PAGES_BACK && from >= passed + PAGE_STEPS; i++)
		from -= PAGE_STEPS;
	for (; !find_page(steps, first); from += PAGE_STEPS)
		if (!find_page(steps, from))
			TRY(decode_page(steps, from));
	steps->recent = find_page(steps, first);
	steps->recent->last_use = ++steps->uses;
	return NULL;
}

struct error *steps_get(struct steps *steps, uint64_t number, const struct step **step)
{
	uint64_t first = number - number % PAGE_STEPS;

	if (unlikely(!steps->recent || steps->recent->first != first))
		TRY(open_page(steps, first));
	*step = &steps->recent->steps[number - first];
	return NULL;
}

struct thread_counts steps_of_thread(const struct steps *steps, size_t thread)
{
	const struct index *index = &steps->index;

	return thread < index->threads.count && index->threads.items[thread].count
		       ? array_last(&index->threads.items[thread])->milestone.counts
		       : (struct thread_counts){ 0 };
}

/* The steps that a mark adds lie between the checkpoint before it and its own last step. */
static uint64_t mark_start(const struct index *index, const struct thread_mark *mark)
{
	return MAX(index->checkpoints.items[mark->checkpoint - 1].steps,
		   mark->milestone.counts.first_step);
}

uint64_t steps_skip(const struct steps *steps, size_t thread, uint64_t number, bool goes_back)
{
	const struct index *index = &steps->index;
	const struct thread_mark *marks = index->threads.items[thread].items;
	size_t count = index->threads.items[thread].count;

	if (goes_back) {
		size_t begun = PARTITION_POINT(i, count,
					       !marks[i].milestone.counts.end_step ||
						       mark_start(index, &marks[i]) <= number);
		uint64_t end = begun ? marks[begun - 1].milestone.counts.end_step : 0;

		return end ? MIN(number, end - 1) : NO_STEP;
	}
	size_t over = PARTITION_POINT(i, count, marks[i].milestone.counts.end_step <= number);

	return over < count ? MAX(number, mark_start(index, &marks[over])) : NO_STEP;
}
