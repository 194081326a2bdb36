/* What the flight recorder keeps of the sideband, and what it lets go. */
#include "capture/backlog/recent.h"
#include "capture/session/processes.h"
#include "tests/unit/unit.h"

#define TRACED_CPU 3
#define PARENT 100
#define CHILD 101

struct collected {
	char text[256];
	size_t count;
	uint64_t first_time, last_time;
};

static struct error *collect(void *taker, const struct record *record)
{
	struct collected *collected = taker;

	if (record->header->type == PERF_RECORD_MMAP2)
		sprintf(strchr(collected->text, '\0'), "%d:%s@%d ", record->pid,
			RECORD_AS(mmap2_record, record)->path, (int)record->time);
	if (!collected->count++)
		collected->first_time = record->time;
	collected->last_time = record->time;
	return NULL;
}

static struct record finish(struct packer *out, int pid, uint64_t time, int cpu)
{
	record_end_with_id(out, 0, (struct sample_id){ pid, pid, time, .cpu = cpu });
	assert_ok(packer_check(out));
	return record_of((const void *)out->bytes);
}

static void map(struct processes *processes, int pid, uint64_t time, uint64_t start,
		const char *path)
{
	AUTO_PACKER struct packer out = { 0 };
	struct mmap2_record mapping = { { .type = PERF_RECORD_MMAP2 }, pid, pid, start, .size = 1 };

	pack_bytes(&out, &mapping, sizeof mapping);
	pack_string(&out, path);

	struct record record = finish(&out, pid, time, TRACED_CPU);

	assert_ok(processes_see(processes, &record));
}

static void fork_child(struct processes *processes, uint64_t time)
{
	AUTO_PACKER struct packer out = { 0 };
	struct task_record fork = {
		{ .type = PERF_RECORD_FORK }, CHILD, PARENT, CHILD, PARENT, time
	};

	pack_bytes(&out, &fork, sizeof fork);

	struct record record = finish(&out, PARENT, time, TRACED_CPU);

	assert_ok(processes_see(processes, &record));
}

static struct processes new_processes(void)
{
	struct processes processes = { .keeps_past = true, .span = { 1, UNKNOWN_TIME } };

	cpu_list_add(&processes.traced, TRACED_CPU);
	return processes;
}

static void assert_mappings(const struct processes *processes, struct trace_span span,
			    const char *expected)
{
	struct collected collected = { 0 };

	assert_ok(processes_replay(processes, span,
				   &(struct capture_output){ collect, .taker = &collected }));
	assert_string_equal(collected.text, expected);
}

TEST(a_child_keeps_its_parents_mappings_when_the_parent_is_out_of_the_trace)
{
	struct processes processes = new_processes();

	map(&processes, PARENT, 10, 0, "a");
	fork_child(&processes, 20);
	map(&processes, CHILD, 40, 1, "b");
	assert_mappings(&processes, (struct trace_span){ 30, 50 }, "101:a@0 101:b@40 ");
	assert_mappings(&processes, (struct trace_span){ 5, 50 }, "100:a@10 101:a@20 101:b@40 ");
	processes_free(&processes);
}

TEST(a_replaced_mapping_stays_only_while_the_trace_reaches_back_to_it)
{
	struct processes processes = new_processes();

	map(&processes, PARENT, 10, 0, "old");
	map(&processes, PARENT, 20, 0, "new");
	map(&processes, PARENT, 40, 1, "other");
	assert_mappings(&processes, (struct trace_span){ 15, 30 }, "100:old@0 100:new@20 ");
	assert_mappings(&processes, (struct trace_span){ 25, 30 }, "100:new@0 ");
	assert_int_not_equal(processes.past_size, 0);
	processes_forget(&processes, 25);
	assert_int_equal(processes.past_size, 0);
	processes_free(&processes);
}

TEST(the_newest_switches_are_kept_within_the_limit_with_who_ran_before_them)
{
	enum {
		LIMIT = 4096,
		COUNT = 10000,
		BUSY_CPU = 4
	};
	struct recent recent = { .limit = LIMIT };
	struct trace_span span = { 0, UNKNOWN_TIME };
	struct collected collected = { 0 };

	for (uint64_t time = 1; time <= COUNT; time++) {
		AUTO_PACKER struct packer out = { 0 };

		record_begin(&out, PERF_RECORD_SWITCH_CPU_WIDE, 0);
		pack_u64(&out, 0);

		struct record record =
			finish(&out, PARENT, time, time == 1 ? TRACED_CPU : BUSY_CPU);

		assert_ok(recent_add(&recent, &record, span));
		assert_true(recent.older.size + recent.newer.size <= LIMIT);
	}
	assert_ok(recent_replay(&recent, span,
				&(struct capture_output){ collect, .taker = &collected }));
	assert_int_equal(collected.first_time, 1);
	assert_int_equal(collected.last_time, COUNT);
	/* All since the last that was dropped, and one from before for each of the two CPUs. */
	assert_int_equal(collected.count, COUNT - recent.dropped_until + 2);
	recent_free(&recent);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_child_keeps_its_parents_mappings_when_the_parent_is_out_of_the_trace),
		cmocka_unit_test(a_replaced_mapping_stays_only_while_the_trace_reaches_back_to_it),
		cmocka_unit_test(
			the_newest_switches_are_kept_within_the_limit_with_who_ran_before_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
