/* Tables that are too large for plain memory. */
#include "common/spill.h"
#include "tests/unit/unit.h"

#define COUNT 3000000 /* 48 MB */

struct pair {
	uint64_t key, order;
};

static int by_key(const void *one, const void *other)
{
	return COMPARE(((const struct pair *)one)->key, ((const struct pair *)other)->key);
}

static void a_sort_keeps_every_item_and_the_order_of_equals(void **state)
{
	struct spill *spill = spill_new();
	ARRAY(struct pair) pairs = { 0 };
	uint64_t sum = 0;

	(void)state;
	for (uint64_t i = 0; i < COUNT; i++)
		assert_null(spill_push(spill, &pairs, (struct pair){ (COUNT - i) % 1000, i }));
	assert_null(spill_sort(spill, &pairs, by_key));
	assert_int_equal(pairs.count, COUNT);
	for (size_t i = 1; i < COUNT; i++) {
		const struct pair *pair = &pairs.items[i];

		assert_true(pair[-1].key < pair->key ||
			    (pair[-1].key == pair->key && pair[-1].order < pair->order));
		sum += pair->order;
	}
	assert_int_equal(sum + pairs.items->order, (uint64_t)COUNT * (COUNT - 1) / 2);
	spill_array_free(spill, &pairs);
	spill_free(spill);
}

static void a_folder_that_cannot_be_written_is_an_error_with_advice(void **state)
{
	struct spill *spill = spill_new();
	void *memory;

	(void)state;
	setenv("TMPDIR", "/nonexistent", true);
	assert_null(spill_alloc(spill, KIB, &memory));
	struct error *error = spill_alloc(spill, GIB, &memory);

	assert_non_null(strstr(error->message, "set TMPDIR"));
	error_free(error);
	spill_free(spill);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sort_keeps_every_item_and_the_order_of_equals),
		cmocka_unit_test(a_folder_that_cannot_be_written_is_an_error_with_advice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
