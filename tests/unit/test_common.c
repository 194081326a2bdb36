/* The small pieces in common/ that everything else rests on. */
#include "tests/unit/unit.h"

#include "common/cpu_list.h"
#include "common/json.h"
#include "common/map.h"
#include "common/notes.h"
#include "common/reader.h"
#include "common/text.h"
#include "common/units.h"

TEST(min_and_max_read_each_argument_once)
{
	const int readings[] = { 5, 50, 70, 7 }, *next = readings;

	assert_int_equal(MIN(*next++, 10), 5);
	assert_int_equal(MAX(10, MIN(60, *next++)), 50);
	assert_ptr_equal(next, readings + 2);
}

TEST(cpu_lists_come_back_in_the_kernels_form)
{
	static const char *const cases[][2] = {
		{ "0,3-5", "0,3-5" },
		{ "5, 4,3 ,0\n", "0,3-5" },
		{ "1,2", "1-2" },
		{ "", "none" },
		{ "63-64,1023", "63-64,1023" },
		{ "0 3 4", "0,3-4" },
		{ "0,\u00a03\u20135", "0,3-5" },
		{ "3..5", "3-5" },
	};
	struct cpu_list list;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_ok(cpu_list_parse(cases[i][0], &list));
		assert_string_equal(cpu_list_format(&list).text, cases[i][1]);
	}
}

TEST(a_bad_cpu_list_is_refused)
{
	static const char *const cases[] = {
		"3-", "5-3", "0,", ",0", "a", "1;2", "1x", "-1", "1024"
	};
	struct cpu_list list;

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_error(cpu_list_parse(cases[i], &list), "such as 0,3-5");
}

TEST(durations_and_sizes_parse_exactly)
{
	uint64_t value;

	assert_ok(parse_duration("1234567.123456789", &value));
	assert_int_equal(value, 1234567123456789);
	assert_ok(parse_duration("20ms", &value));
	assert_int_equal(value, 20000000);
	assert_ok(parse_size("1.5 MiB", &value));
	assert_int_equal(value, 1572864);
	assert_error(parse_duration("5 parsecs", &value), "is not a time");
	assert_error(parse_size("99999999999999999999G", &value), "is not a size");
	assert_error(parse_size(".", &value), "is not a size");
	assert_error(parse_number("-1", 10, &value), "is not a number");
	assert_error(parse_number("0x10", 10, &value), "too large");
}

struct spelling {
	const char *text;
	uint64_t value; /* 0 if it is refused */
};

static void assert_spellings(struct error *(*parse)(const char *, uint64_t *),
			     const struct spelling *cases)
{
	for (uint64_t value; cases->text; cases++) {
		struct error *error = parse(cases->text, &value);

		if ((error ? 0 : value) != cases->value || (!error && !cases->value))
			fail_msg("'%s' gave %s", cases->text,
				 error ? error->message : format_count(value).text);
		error_free(error);
	}
}

TEST(durations_are_read_as_people_spell_them)
{
	static const struct spelling cases[] = {
		{ "2sec", 2000000000 },
		{ " 2 Seconds ", 2000000000 },
		{ "5\u00b5s", 5000 },
		{ "5\u00a0\u03bcs", 5000 },
		{ "20 msec", 20000000 },
		{ ".5", 500000000 },
		{ "0,5s", 500000000 },
		{ "1e-3", 1000000 },
		{ "2.5E2ms", 250000000 },
		{ "1m30s", 90000000000 },
		{ "1 h 1 min", 3660000000000 },
		{ "1_000ns", 1000 },
		{ "1,500ms", 0 },
		{ "1,500", 0 },
		{ "1m30", 0 },
		{ "1 2", 0 },
		{ "1s1s", 0 },
		{ "1.2.3", 0 },
		{ "-1", 0 },
		{ "s", 0 },
		{ "", 0 },
		{ "1e", 0 },
		{ "1e30", 0 },
		{ "2,", 0 },
		{ "999999999999999999999999d", 0 },
		{ 0 },
	};

	assert_spellings(parse_duration, cases);
}

TEST(sizes_are_read_as_people_spell_them)
{
	static const struct spelling cases[] = {
		{ "0x400000", 4194304 },
		{ "0X1B", 27 },
		{ "0x10 K", 16384 },
		{ "4 Mi ", 4194304 },
		{ "4 megabytes", 4194304 },
		{ "4,194,304", 4194304 },
		{ "1,5M", 1572864 },
		{ "0100", 100 },
		{ "1,500M", 0 },
		{ "0,500", 0 },
		{ "1M 1K", 0 },
		{ "0x", 0 },
		{ "4 194", 0 },
		{ 0 },
	};

	assert_spellings(parse_size, cases);
}

static struct error *parse_any_count(const char *text, uint64_t *count)
{
	return parse_count(text, UINT64_MAX, count);
}

static struct error *parse_any_number(const char *text, uint64_t *number)
{
	return parse_number(text, UINT64_MAX, number);
}

TEST(a_count_may_have_commas_or_a_scale_and_an_id_may_not)
{
	static const struct spelling counts[] = {
		{ "8,412,907", 8412907 },
		{ "500k", 500000 },
		{ "1.5M", 1500000 },
		{ "1e6", 1000000 },
		{ "0x1e", 30 },
		{ "1.000", 0 },
		{ "1,2", 0 },
		{ "1,2345", 0 },
		{ "many", 0 },
		{ 0 },
	};
	static const struct spelling ids[] = {
		{ " 812\n", 812 },
		{ "0xffff_8000_0000_0000", 0xffff800000000000 },
		{ "18446744073709551615", UINT64_MAX },
		{ "18446744073709551616", 0 },
		{ "1,234", 0 },
		{ "1k", 0 },
		{ "1_", 0 },
		{ 0 },
	};

	assert_spellings(parse_any_count, counts);
	assert_spellings(parse_any_number, ids);
}

TEST(only_a_messages_format_can_break_its_line)
{
	struct error *error = error_new("%s\n  fix %s", "a\ncstrace: b", "c\n  try: d");

	assert_string_equal(error->message, "a\\x0acstrace: b\n  fix c; try: d");
	error_free(error);
}

TEST(quantities_print_for_people)
{
	assert_string_equal(format_count(8412907).text, "8,412,907");
	assert_string_equal(format_count(999).text, "999");
	assert_string_equal(format_size(1258291).text, "1.2 MiB");
	assert_string_equal(format_duration(4100000).text, "4.1 ms");
	assert_string_equal(format_duration(999960000).text, "1.0 s");
	assert_string_equal(format_duration(999940000).text, "999.9 ms");
	assert_string_equal(format_duration(0).text, "0 ns");
}

TEST(a_map_finds_what_is_left_after_removals)
{
	struct map map = { 0 };

	for (uint64_t i = 0; i < 5000; i++)
		map_add(&map, i << 12)->value = i;
	for (uint64_t i = 0; i < 5000; i += 3)
		map_remove(&map, i << 12);
	for (uint64_t i = 0; i < 5000; i++) {
		const struct map_entry *entry = map_find(&map, i << 12);

		assert_int_equal(entry ? entry->value : UINT64_MAX, i % 3 ? i : UINT64_MAX);
	}
	assert_int_equal(map.count, 3333);
	map_free(&map);
}

TEST(a_read_past_the_end_names_the_file_and_the_offset)
{
	struct reader reader = reader_of("\x01\x02\x03\x04\x05", 5, "x.data", 0x100);

	assert_int_equal(read_u32(&reader), 0x04030201);
	assert_ok(reader_check(&reader, "a word"));
	assert_int_equal(read_u16(&reader), 0);
	assert_error(reader_check(&reader, "a size"),
		     "x.data: a size is cut short at offset 0x104");
}

TEST(json_escapes_what_could_break_out_of_a_string)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	struct json json = { .out = open_memstream(&text, &size) };

	json_begin_object(&json, NULL);
	json_string(&json, "name", "a\"\\\n</script>\xff\xc3\xa9");
	json_id(&json, "tid", UNKNOWN_ID);
	json_int(&json, "least", INT64_MIN);
	json_address(&json, "start", 0x400100);
	json_end_object(&json);
	fclose(json.out);
	assert_string_equal(text, "{\"name\":\"a\\\"\\\\\\u000a\\u003c/script>\\ufffd\xc3\xa9\","
				  "\"tid\":null,\"least\":-9223372036854775808,"
				  "\"start\":\"0x400100\"}\n");
}

TEST(names_cannot_act_on_a_terminal)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	print_safely(out, "\x1b[2J\xc2\x9b\xc3\xa9\n");
	fclose(out);
	assert_string_equal(text, "\\x1b[2J\\xc2\\x9b\xc3\xa9\\x0a");
}

TEST(a_note_is_kept_once)
{
	struct notes notes = { 0 };

	for (int i = 0; i < 4; i++)
		assert_ok(notes_add(&notes, "CPU %d", i % 2));
	assert_int_equal(notes.lines.count, 2);
	notes_free(&notes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(min_and_max_read_each_argument_once),
		cmocka_unit_test(cpu_lists_come_back_in_the_kernels_form),
		cmocka_unit_test(a_bad_cpu_list_is_refused),
		cmocka_unit_test(durations_and_sizes_parse_exactly),
		cmocka_unit_test(durations_are_read_as_people_spell_them),
		cmocka_unit_test(sizes_are_read_as_people_spell_them),
		cmocka_unit_test(a_count_may_have_commas_or_a_scale_and_an_id_may_not),
		cmocka_unit_test(only_a_messages_format_can_break_its_line),
		cmocka_unit_test(quantities_print_for_people),
		cmocka_unit_test(a_map_finds_what_is_left_after_removals),
		cmocka_unit_test(a_read_past_the_end_names_the_file_and_the_offset),
		cmocka_unit_test(json_escapes_what_could_break_out_of_a_string),
		cmocka_unit_test(names_cannot_act_on_a_terminal),
		cmocka_unit_test(a_note_is_kept_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
