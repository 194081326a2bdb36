/* The syntax of configuration files. tests/cli/test_config.py covers what their keys do. */
#include "capture/config/config.h"
#include "tests/unit/machine.h"
#include "tests/unit/unit.h"

static struct error *read_bytes_as_config(const char *bytes, size_t size, struct config *config)
{
	AUTO_MACHINE struct machine machine = machine_plain(1);

	machine_write_bytes(&machine, "a.conf", bytes, size);
	return config_read(sysfs_path(machine.root, "a.conf").text, config);
}

static struct error *print_entry(const struct config_entry *entry, void *out)
{
	fprintf(out, "%d:%s=%s|", entry->line, entry->key, entry->value);
	return NULL;
}

static void assert_section_is(const char *text, const char *section, const char *expected)
{
	AUTO_CONFIG struct config config = { 0 };
	char seen[1024] = "";
	FILE *out = fmemopen(seen, sizeof seen, "w");

	assert_ok(read_bytes_as_config(text, strlen(text), &config));
	assert_ok(config_visit(&config, section, print_entry, out));
	fclose(out);
	assert_string_equal(seen, expected);
}

static void assert_reads_as(const char *text, const char *expected)
{
	assert_section_is(text, "record", expected);
}

static void assert_refused(const char *text, const char *message)
{
	AUTO_CONFIG struct config config = { 0 };

	assert_error(read_bytes_as_config(text, strlen(text), &config), message);
}

extern const char first_record_file[], first_daemon_file[];
__asm__(".pushsection .rodata\n"
	"first_record_file: .incbin \"tests/data/record-0.1.conf\"; .byte 0\n"
	"first_daemon_file: .incbin \"tests/data/daemon-0.1.conf\"; .byte 0\n"
	".popsection");

TEST(the_first_releases_files_give_every_value)
{
	assert_reads_as(first_record_file,
			"3:cpus=0,3-5|4:all-cpus=no|5:pid=1|6:per-thread=off|7:filter=main|"
			"8:filter=0x400000-0x401000|9:duration=500ms|10:no-pin=true|"
			"11:pause-to-drain=yes|12:kernel=no|13:events=sched,faults|"
			"14:events=raw_syscalls:sys_enter|15:call-graph=fp|16:no-timestamps=no|"
			"17:cycle-counts=no|18:return-stack=no|19:branch-broadcast=no|"
			"20:embed-limit=16M|21:backend=auto|22:sink=no-such-sink|"
			"23:buffer-size=4 MiB|24:output=my trace.data|");
	assert_section_is(first_daemon_file, "daemon",
			  "18:socket=/run/cstrace/daemon.sock|19:group=trace|20:watch=server|"
			  "21:watch=/opt/robot/*|22:function=on_timeout@/usr/bin/server|"
			  "23:probe=breakpoint|24:dump-folder=/var/lib/cstrace|25:dump-count=5|"
			  "26:dump-size=200M|27:dump-interval=1m|28:sideband-size=4M|");
}

TEST(a_section_gives_its_own_entries_in_order)
{
	assert_reads_as("[record]\ncpus = 0,3-5\n[daemon]\nkeep = 3\n[record]\nfilter = a::b",
			"2:cpus=0,3-5|6:filter=a::b|");
}

TEST(byte_order_marks_and_all_line_ends_are_accepted)
{
	assert_reads_as("\xef\xbb\xbf# notes\r\n[record]\r\n\r\nsink = etr\r\n", "4:sink=etr|");
	assert_reads_as("[record]\rsink = etr\rcpus = 0\r", "2:sink=etr|3:cpus=0|");
}

TEST(keys_are_spelt_as_options_and_values_keep_their_case)
{
	assert_reads_as("[ Record ]\nBuffer_Size: 4M\n--output\xc2\xa0=\xc2\xa0\"My Trace\"\n",
			"2:buffer-size=4M|3:output=My Trace|");
}

TEST(an_indented_line_is_no_continuation)
{
	assert_reads_as("[record]\n  sink = etr\n\tcpus = 0\n", "2:sink=etr|3:cpus=0|");
}

TEST(comments_follow_a_space_and_may_be_long)
{
	char text[1024];

	snprintf(text, sizeof text, "[record] ; why\nsink = etr # %0500d\noutput = a#1;2\n", 0);
	assert_reads_as(text, "2:sink=etr|3:output=a#1;2|");
	assert_reads_as("[record]\noutput =#1\n", "2:output=#1|");
}

TEST(quotes_keep_what_would_start_a_comment)
{
	assert_reads_as("[record]\noutput = \"run #1 ; b\" # it's \"odd\"\n# sink = 'etr'\n",
			"2:output=run #1 ; b|");
}

TEST(a_long_line_is_read_whole)
{
	char text[1024], expected[1024];

	snprintf(text, sizeof text, "[record]\noutput = %0500d\n", 1);
	snprintf(expected, sizeof expected, "2:output=%0500d|", 1);
	assert_reads_as(text, expected);
}

TEST(each_mistake_names_its_line)
{
	assert_refused("sink = etr\n", "a.conf:1: 'sink' is in no section");
	assert_refused("[recrod]\n\nsink = etr\n", "a.conf:3: 'sink' is in [recrod]");
	assert_refused("[record]\nkernel\nsink =\n", "a.conf:2: this is neither");
	assert_refused("[record\n", "a.conf:1: this is neither");
	assert_refused("[record] sink = etr\n", "a.conf:1: a section's name must stand alone");
	assert_refused("[record]\nsink = # none\n", "a.conf:2: sink has no value");
	assert_refused("[record]\noutput = \"a\n", "a.conf:2: output: the closing quote");
}

TEST(utf16_is_named_as_the_cause)
{
	AUTO_CONFIG struct config config = { 0 };

	assert_error(read_bytes_as_config("\xff\xfe[\0r\0", 6, &config), "save it as UTF-8");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_releases_files_give_every_value),
		cmocka_unit_test(a_section_gives_its_own_entries_in_order),
		cmocka_unit_test(byte_order_marks_and_all_line_ends_are_accepted),
		cmocka_unit_test(keys_are_spelt_as_options_and_values_keep_their_case),
		cmocka_unit_test(an_indented_line_is_no_continuation),
		cmocka_unit_test(comments_follow_a_space_and_may_be_long),
		cmocka_unit_test(quotes_keep_what_would_start_a_comment),
		cmocka_unit_test(a_long_line_is_read_whole),
		cmocka_unit_test(each_mistake_names_its_line),
		cmocka_unit_test(utf16_is_named_as_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
