/* Address spaces, against a plain model that keeps a table of pages for each process. */
#include "decode/image/code.h"
#include "decode/sideband/fill.h"
#include "tests/unit/unit.h"

#define PAGE 0x1000ULL
#define PAGES 48
#define MAX_THREADS 5000

static const char *const paths[] = { "/none/a", "/none/b", "/none/c", "//anon" };

/* A process's ID is its index among the threads, plus one. */
struct world {
	struct recording recording;
	int processes;
	struct code *code;
	uint64_t time;
};

static int make_world(void **state)
{
	struct world *world = *state = calloc(1, sizeof *world);

	return !world || !(world->recording.sideband = sideband_new());
}

static int free_world(void **state)
{
	struct world *world = *state;

	code_close(world->code);
	sideband_free(world->recording.sideband);
	free(world);
	return 0;
}

static int new_process(struct world *world, int parent)
{
	int pid = ++world->processes;
	struct task_record fork = { parent ? ++world->time : 0, .kind = TASK_FORK,
				    .task = { pid, pid }, .parent = { parent, parent } };

	assert_ok(sideband_add_record(world->recording.sideband, fork));
	return pid;
}

static void exec(struct world *world, int pid, uint64_t time)
{
	struct task_record exec = { time, .kind = TASK_EXEC, .task = { pid, pid } };

	assert_ok(sideband_add_record(world->recording.sideband, exec));
}

static void map(struct world *world, int pid, const char *path, uint64_t page, uint64_t pages,
		uint64_t file_page)
{
	struct mapping_record record = { .time = ++world->time,
					 .start = page * PAGE,
					 .size = pages * PAGE,
					 .offset = file_page * PAGE,
					 .path = path,
					 .executable = true };

	assert_ok(sideband_add_mapping(world->recording.sideband, (struct task_id){ pid, pid },
				       &record));
}

static void open_code(struct world *world)
{
	assert_ok(sideband_replay(world->recording.sideband, (struct time_span){ 0, world->time }));
	assert_ok(code_open(&world->recording, &(struct code_options){ 0 }, &world->code));
}

static const struct thread *thread_of(struct world *world, int pid)
{
	return sideband_thread(world->recording.sideband, pid, 0);
}

static const struct mapping *find(struct world *world, int pid, uint64_t time, uint64_t page)
{
	uint64_t until;

	return space_find(code_space(world->code, 0, thread_of(world, pid), time, &until),
			  page * PAGE);
}

struct page {
	const char *path; /* NULL if nothing is mapped */
	uint64_t file_page;
};

struct page_table {
	int pid;
	uint64_t time;
	struct page pages[PAGES];
};

static uint64_t below(uint64_t *seed, uint64_t limit)
{
	*seed = *seed * 6364136223846793005ULL + 1;
	return (*seed >> 33) % limit;
}

/* `now` holds each process's pages. Returns those of the process that changed. */
static struct page_table change_at_random(struct world *world, struct page_table *now,
					  uint64_t *seed)
{
	size_t count = world->processes, index = below(seed, count);
	uint64_t choice = below(seed, 20), first = below(seed, PAGES), file_page = below(seed, 3);
	uint64_t pages = 1 + below(seed, MIN(PAGES - first, 12));
	const char *path = paths[below(seed, COUNT_OF(paths))];

	if (choice == 0) {
		now[count] = now[index];
		new_process(world, index + 1);
		index = count;
	} else if (choice == 1) {
		exec(world, index + 1, ++world->time);
		now[index] = (struct page_table){ 0 };
	} else {
		map(world, index + 1, path, first, pages, file_page);
		for (uint64_t i = 0; i < pages; i++)
			now[index].pages[first + i] =
				(struct page){ path, path == paths[3] ? first + i : file_page + i };
	}
	now[index].pid = index + 1;
	now[index].time = world->time;
	return now[index];
}

static void assert_page(struct world *world, const struct page_table *table, uint64_t page)
{
	const struct mapping *mapping = find(world, table->pid, table->time, page);

	assert_non_null(mapping);
	assert_ok(mapping_load(world->code, mapping));
	assert_string_equal(mapping->region->image->name, table->pages[page].path);
	assert_int_equal(mapping->region->file_address + page * PAGE - mapping->start,
			 table->pages[page].file_page * PAGE);
}

static void every_page_has_the_code_that_was_mapped_last(void **state)
{
	const size_t changes = 3000;
	struct world *world = *state;
	AUTO_FREE struct page_table *now = calloc(changes + 1, sizeof *now);
	AUTO_FREE struct page_table *history = calloc(changes, sizeof *history);
	uint64_t seed = 1;

	new_process(world, 0);
	for (size_t i = 0; i < changes; i++)
		history[i] = change_at_random(world, now, &seed);
	open_code(world);
	for (size_t i = 0; i < changes; i++)
		for (uint64_t page = 0; page < PAGES; page++)
			if (history[i].pages[page].path)
				assert_page(world, &history[i], page);
}

static void only_an_exec_or_other_code_ends_a_space(void **state)
{
	struct world *world = *state;
	int pid = new_process(world, 0);
	uint64_t until;

	map(world, pid, "/none/a", 1, 4, 0);
	map(world, pid, "/none/a", 2, 1, 1);
	map(world, pid, "//anon", 8, 2, 0);
	map(world, pid, "//anon", 9, 2, 0);
	map(world, pid, "/none/b", 1, 1, 0);
	exec(world, pid, 100);
	open_code(world);
	code_space(world->code, 0, thread_of(world, pid), 0, &until);
	assert_int_equal(until, 5);
	code_space(world->code, 0, thread_of(world, pid), 5, &until);
	assert_int_equal(until, 100);
	code_space(world->code, 0, thread_of(world, pid), UNKNOWN_TIME, &until);
	assert_int_equal(until, UNKNOWN_TIME);
	assert_non_null(find(world, pid, 0, 10));
	assert_null(find(world, pid, 100, 1));
}

static void a_child_does_not_see_what_its_parent_maps_later(void **state)
{
	struct world *world = *state;
	int parent = new_process(world, 0);

	map(world, parent, "/none/a", 1, 1, 0);

	int child = new_process(world, parent);

	map(world, parent, "/none/b", 2, 1, 0);
	map(world, child, "/none/c", 3, 1, 0);
	open_code(world);
	assert_ptr_equal(find(world, child, 9, 1), find(world, parent, 9, 1));
	assert_null(find(world, child, 9, 2));
	assert_null(find(world, parent, 9, 3));
}

static void an_unknown_thread_sees_only_what_all_agree_on(void **state)
{
	struct world *world = *state;
	int first = new_process(world, 0), second = new_process(world, 0);

	map(world, first, "/none/a", 1, 3, 0);
	map(world, second, "/none/b", 2, 1, 0);
	map(world, first, "/none/c", 5, 1, 0);
	map(world, second, "/none/c", 5, 1, 0);
	map(world, second, "/none/b", 7, 1, 0);
	new_process(world, second);
	open_code(world);
	assert_ptr_equal(find(world, 0, 0, 1)->owner, thread_of(world, first));
	assert_null(find(world, 0, 0, 2));
	assert_ptr_equal(find(world, 0, 0, 3)->owner, thread_of(world, first));
	assert_null(find(world, 0, 0, 5)->owner);
	assert_null(find(world, 0, 0, 7)->owner);
}

/* With a copy for each, this would need 200 million entries. */
static void forks_and_remappings_share_what_they_leave_alone(void **state)
{
	const uint64_t libraries = 20000;
	struct world *world = *state;
	int last = new_process(world, 0);

	for (uint64_t page = 0; page < libraries; page++)
		map(world, last, "/none/a", page, 1, 0);
	for (uint64_t page = 0; page < MAX_THREADS - 1; page++) {
		last = new_process(world, last);
		map(world, last, "/none/b", page, 1, 0);
	}
	open_code(world);
	assert_int_equal(code_tables(world->code).mapping_count, libraries + MAX_THREADS - 1);
	assert_string_equal(find(world, last, UNKNOWN_TIME, 0)->region->image->name, "/none/b");
	assert_string_equal(find(world, last, UNKNOWN_TIME, MAX_THREADS)->region->image->name,
			    "/none/a");
}

#define IN_A_WORLD(test) cmocka_unit_test_setup_teardown(test, make_world, free_world)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_WORLD(every_page_has_the_code_that_was_mapped_last),
		IN_A_WORLD(only_an_exec_or_other_code_ends_a_space),
		IN_A_WORLD(a_child_does_not_see_what_its_parent_maps_later),
		IN_A_WORLD(an_unknown_thread_sees_only_what_all_agree_on),
		IN_A_WORLD(forks_and_remappings_share_what_they_leave_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
