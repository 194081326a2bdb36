/* The order in which the sources' entries are merged, and the times that they get. */
#include "decode/flow/merge.h"
#include "tests/unit/unit.h"

#define SOURCES 2
#define NO_TIME UNKNOWN_TIME

/* In place of the real one, it gives each source one piece. An entry's address is its name. */
struct pipeline {
	struct piece pieces[SOURCES];
	bool is_given[SOURCES];
	struct chunk chunk;
};

struct error *pipeline_next(struct pipeline *pipeline, uint32_t source, struct piece **piece)
{
	*piece = pipeline->is_given[source] ? NULL : &pipeline->pieces[source];
	pipeline->is_given[source] = true;
	return NULL;
}

void pipeline_hold(struct pipeline *pipeline __attribute__((unused)))
{
}

/* It reads on 4 bytes at a time, up to the source's first entry. */
struct error *pipeline_probe(struct pipeline *pipeline, uint32_t source, uint64_t *position)
{
	*position = MIN(*position + 4, pipeline->pieces[source].entries.items->position);
	return NULL;
}

struct error *pipeline_seek(struct pipeline *pipeline __attribute__((unused)),
			    const struct piece_origin *origins __attribute__((unused)))
{
	return error_new("these pieces cannot be cut again");
}

static struct entry *add(struct pipeline *pipeline, uint32_t source, char name, uint64_t time)
{
	struct piece *piece = &pipeline->pieces[source];
	struct entry entry = {
		.item = { .kind = ITEM_ADDRESS, .address = name, .time = time, .end_time = time },
	};

	piece->first = piece->last = true;
	assert_true(array_push(&piece->entries, entry));
	return array_last(&piece->entries);
}

/* `expected` is like "a@10 b", where b has no time. Frees the entries. */
static void assert_merged(struct pipeline *pipeline, enum clock_method method, const char *expected)
{
	struct source sources[SOURCES] = { 0 };
	struct recording recording = { .sources = { sources, SOURCES },
				       .chunks = { &pipeline->chunk, 1 } };
	struct decoding decoding = { &recording, .clock.method = method };
	struct account account = { 0 };
	struct merge merge = { &decoding, pipeline, .account = &account };
	char text[100] = "", *end = text;

	for (struct merged next; assert_ok(merge_next(&merge, &next)), next.entry;) {
		const struct item *item = &next.entry->item;

		end += sprintf(end, " %c", (char)item->address);
		if (item->time != NO_TIME)
			end += sprintf(end, "@%llu", (unsigned long long)item->time);
	}
	assert_string_equal(text + 1, expected);
	merge_free(&merge);
	for (int i = 0; i < SOURCES; i++)
		array_free(&pipeline->pieces[i].entries);
}

TEST(sources_are_merged_by_time)
{
	struct pipeline pipeline = { .chunk.end = 100 };

	add(&pipeline, 0, 'a', 10);
	add(&pipeline, 0, 'b', 40);
	add(&pipeline, 1, 'x', 20);
	add(&pipeline, 1, 'y', 30);
	assert_merged(&pipeline, CLOCK_METHOD_EXACT, "a@10 x@20 y@30 b@40");
}

TEST(ticks_give_an_order_but_no_times)
{
	struct pipeline pipeline = { .chunk.end = 100 };

	add(&pipeline, 0, 'a', 20);
	add(&pipeline, 1, 'x', 10);
	assert_merged(&pipeline, CLOCK_METHOD_TICKS, "x a");
}

TEST(without_timestamps_the_order_is_that_of_the_buffer)
{
	struct pipeline pipeline = { .chunk.end = 100 };

	add(&pipeline, 0, 'a', NO_TIME)->position = 16;
	add(&pipeline, 0, 'b', NO_TIME)->position = 48;
	add(&pipeline, 1, 'x', NO_TIME)->position = 32;
	assert_merged(&pipeline, CLOCK_METHOD_NONE, "a x b");
}

TEST(a_thread_leaves_one_cpu_before_it_starts_on_another_in_the_same_tick)
{
	struct pipeline pipeline = { .chunk.end = 100 };

	add(&pipeline, 0, 'a', 10)->starts_burst = true;
	add(&pipeline, 0, 'b', 10);
	add(&pipeline, 1, 'x', 10);
	assert_merged(&pipeline, CLOCK_METHOD_EXACT, "x@10 a@10 b@10");
}

TEST(an_entry_without_a_time_takes_the_last_one_of_its_source)
{
	struct pipeline pipeline = { .chunk.end = 100 };

	add(&pipeline, 0, 'a', 10);
	add(&pipeline, 0, 'b', NO_TIME);
	add(&pipeline, 1, 'x', 20);
	assert_merged(&pipeline, CLOCK_METHOD_EXACT, "a@10 b@10 x@20");
}

TEST(a_wild_timestamp_holds_its_source_back_only_to_the_end_of_the_chunk)
{
	struct pipeline pipeline = { .chunk.end = 100 };

	add(&pipeline, 0, 'a', 9000000000);
	add(&pipeline, 0, 'b', 20);
	add(&pipeline, 1, 'x', 90);
	add(&pipeline, 1, 'y', 110);
	assert_merged(&pipeline, CLOCK_METHOD_EXACT, "x@90 a@9000000000 b@20 y@110");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sources_are_merged_by_time),
		cmocka_unit_test(ticks_give_an_order_but_no_times),
		cmocka_unit_test(without_timestamps_the_order_is_that_of_the_buffer),
		cmocka_unit_test(
			a_thread_leaves_one_cpu_before_it_starts_on_another_in_the_same_tick),
		cmocka_unit_test(an_entry_without_a_time_takes_the_last_one_of_its_source),
		cmocka_unit_test(
			a_wild_timestamp_holds_its_source_back_only_to_the_end_of_the_chunk),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
