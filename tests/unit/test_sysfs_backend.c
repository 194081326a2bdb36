/* The sysfs back end and its claim, on a TX2's 4.9 tree in which each attribute is a plain file. */
#include <sys/wait.h>

#include "capture/backend/backend.h"
#include "capture/claim/claim.h"
#include "tests/unit/machine.h"
#include "tests/unit/unit.h"

#define ETM "9940000.ptm"
#define ETR "8050000.etr"
#define ETF "8030000.etf"
#define CONSOLE_LEVELS "proc/sys/kernel/printk"

struct rig {
	struct machine machine;
	struct topology *topology;
	struct plan plan;
	struct notes notes;
	struct backend *backend;
	struct trace_chunk chunk; /* the last delivered, without its bytes */
};

#define AUTO_RIG CLEANUP(rig_free)

static void rig_free(struct rig *rig)
{
	assert_ok(backend_close(rig->backend));
	plan_free(&rig->plan);
	topology_free(rig->topology);
	notes_free(&rig->notes);
	machine_destroy(&rig->machine);
}

static struct rig tx2(void)
{
	struct rig rig = { .machine = machine_l4t_tx2() };

	machine_write_bytes(&rig.machine, "dev/" ETR, "", 0);
	machine_write(&rig.machine, CONSOLE_LEVELS, "7\t4\t1\t7");
	return rig;
}

static struct error *open_backend(struct rig *rig, struct trace_request request)
{
	rig->topology = machine_topology(&rig->machine);
	assert_ok(plan_make(rig->topology, &request, (struct rights){ true, true, true },
			    &rig->plan));
	return backend_open(&(struct backend_setup){ &rig->plan, "a test", NULL, &rig->notes },
			    &rig->backend);
}

#define OPEN(rig, ...) open_backend(rig, (struct trace_request){ __VA_ARGS__ })

#define assert_attribute(rig, device, name, value)                                                 \
	assert_string_equal(machine_get(&(rig)->machine, device, name).text, value)

static struct error *keep_chunk(void *rig, const struct trace_chunk *chunk)
{
	((struct rig *)rig)->chunk = *chunk;
	return NULL;
}

static void drain(struct rig *rig, size_t size)
{
	AUTO_FREE void *trace = calloc(1, size);

	assert_ok(backend_start(rig->backend));
	machine_write_bytes(&rig->machine, "dev/" ETR, trace, size);
	assert_ok(backend_stop(rig->backend));
	assert_ok(backend_deliver(rig->backend,
				  &(struct capture_output){ .chunk = keep_chunk, .taker = rig }));
}

TEST(a_unit_is_started_with_context_ids_and_timestamps_and_never_reset)
{
	AUTO_RIG struct rig rig = tx2();

	machine_set(&rig.machine, ETF, "enable_sink", "1");
	assert_ok(OPEN(&rig, .scope = SCOPE_CPUS));
	assert_ok(backend_start(rig.backend));
	assert_attribute(&rig, ETM, "mode", "0x8000840");
	assert_attribute(&rig, ETM, "ns_exlevel_vinst", "0x6");
	assert_attribute(&rig, ETM, "cntr_ctrl", "0x10001");
	assert_attribute(&rig, ETM, "res_ctrl", "0x20001");
	assert_attribute(&rig, ETM, "event_ts", "0x2");
	assert_attribute(&rig, ETM, "enable_source", "1");
	assert_attribute(&rig, ETM, "reset", "");
	assert_attribute(&rig, ETR, "enable_sink", "1");
	assert_attribute(&rig, ETF, "enable_sink", "0");
	assert_string_equal(sysfs_line(rig.machine.root, CONSOLE_LEVELS).text, "6");
}

TEST(the_recording_gets_the_trace_id_that_the_hardware_shows)
{
	AUTO_RIG struct rig rig = tx2();

	machine_set(&rig.machine, ETM, "mgmt/trctraceid", "0x4"); /* as after a write to reset */
	assert_ok(OPEN(&rig, .scope = SCOPE_CPUS));

	const struct trace_source *source = &backend_description(rig.backend)->sources.items[1];

	assert_int_equal(source->cpu, 3);
	assert_int_equal(source->words[CS_ETM4_TRACEIDR], 4);
	assert_int_equal(source->words[CS_ETM4_CONFIGR], 0x840);
}

TEST(a_read_of_the_whole_buffer_is_a_wrap)
{
	AUTO_RIG struct rig rig = tx2();

	assert_ok(OPEN(&rig, .scope = SCOPE_CPUS));
	drain(&rig, MIB - 16);
	assert_int_equal(rig.chunk.size, MIB - 16);
	assert_int_equal(rig.chunk.flags, 0);
	drain(&rig, MIB);
	assert_int_equal(rig.chunk.flags, PERF_AUX_FLAG_TRUNCATED);
}

TEST(fullness_counts_from_where_the_write_pointer_was_at_the_start)
{
	AUTO_RIG struct rig rig = tx2();

	assert_ok(OPEN(&rig, .scope = SCOPE_CPUS));
	machine_set(&rig.machine, ETR, "mgmt/sts", "0x0");
	machine_set(&rig.machine, ETR, "mgmt/rwp", "0xfc100020");
	assert_ok(backend_start(rig.backend));
	machine_set(&rig.machine, ETR, "mgmt/rwp", "0xfc1c0000");
	assert_int_equal(gauge_read(rig.backend->gauges.items), 75);
	machine_set(&rig.machine, ETR, "mgmt/sts", "0x1");
	assert_int_equal(gauge_read(rig.backend->gauges.items), 100);
}

TEST(a_first_comparator_that_perf_left_for_user_space_is_turned_for_a_kernel_filter)
{
	AUTO_RIG struct rig rig = tx2();
	const struct address_range range = { 0xffffff8008081000, 0xffffff8008081040 };

	machine_set(&rig.machine, ETM, "mode", "0x40000000");
	assert_ok(OPEN(&rig, .features.kernel = true, .filter_count = 1));
	assert_ok(backend_set_ranges(rig.backend, &range, 1));
	assert_attribute(&rig, ETM, "mode", "0x88000840");
	assert_attribute(&rig, ETM, "addr_range", "0xffffff8008081000 0xffffff800808103f");
	assert_ok(backend_close(TAKE(rig.backend)));
	assert_attribute(&rig, ETM, "mode", "0x48000000");
}

static void assert_restored(const struct rig *rig)
{
	assert_attribute(rig, ETM, "enable_source", "0");
	assert_attribute(rig, ETM, "mode", "0x8000000"); /* 0 would stop the next user's trace */
	assert_attribute(rig, ETM, "ns_exlevel_vinst", "0x0");
	assert_attribute(rig, ETM, "event_ts", "0x0");
	assert_attribute(rig, ETM, "cntr_ctrl", "0x0");
	assert_attribute(rig, ETR, "enable_sink", "0");
	assert_string_equal(sysfs_line(rig->machine.root, CONSOLE_LEVELS).text, "7");
}

TEST(closing_restores_every_setting)
{
	AUTO_RIG struct rig rig = tx2();

	assert_ok(OPEN(&rig, .scope = SCOPE_CPUS));
	assert_ok(backend_start(rig.backend));
	assert_ok(backend_close(TAKE(rig.backend)));
	assert_restored(&rig);
}

TEST(what_a_dead_holder_left_is_listed_and_then_restored)
{
	AUTO_RIG struct rig rig = tx2();
	struct claim_holders holders = { 0 };
	int child = fork(), status;

	if (child == 0)
		_exit(OPEN(&rig, .scope = SCOPE_CPUS) || backend_start(rig.backend));
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	assert_ok(claims_list(rig.machine.root, &holders));
	assert_int_equal(holders.count, 1);
	assert_true(holders.items && holders.items->pid == child && !holders.items->alive);
	array_free(&holders);
	assert_attribute(&rig, ETM, "enable_source", "1");

	assert_ok(claims_restore_leftovers(rig.machine.root, &rig.notes));
	assert_int_equal(rig.notes.lines.count, 1);
	assert_restored(&rig);
	assert_ok(claims_list(rig.machine.root, &holders));
	assert_int_equal(holders.count, 0);
}

TEST(a_live_holder_is_named_and_left_alone)
{
	AUTO_RIG struct rig rig = tx2();

	assert_ok(OPEN(&rig, .scope = SCOPE_CPUS));
	assert_ok(backend_start(rig.backend));
	assert_ok(claims_restore_leftovers(rig.machine.root, &rig.notes));
	assert_attribute(&rig, ETM, "enable_source", "1");
	assert_error(claims_check_free(rig.machine.root, (const char *[]){ ETF, NULL }),
		     ETF " is held by a test");
}

TEST(an_etf_that_another_tool_uses_blocks_the_etr_behind_it)
{
	AUTO_RIG struct rig rig = tx2();

	machine_set(&rig.machine, ETF, "mgmt/ctl", "0x1");
	machine_set(&rig.machine, ETF, "enable_sink", "1");
	assert_error(OPEN(&rig, .scope = SCOPE_CPUS), ETF " is in use by another tool");
	assert_attribute(&rig, ETF, "enable_sink", "1");
	assert_attribute(&rig, ETM, "mode", "0x0");
}

TEST(an_smb_is_as_full_as_its_write_pointer_is_ahead)
{
	AUTO_RIG struct rig rig = tx2();

	machine_set(&rig.machine, ETR, "mgmt/buf_size", "0x100000");
	machine_set(&rig.machine, ETR, "mgmt/read_pos", "0x400f0000");
	machine_set(&rig.machine, ETR, "mgmt/write_pos", "0x40030000");
	assert_ok(OPEN(&rig, .sink = "smb"));
	assert_int_equal(gauge_read(rig.backend->gauges.items), 25);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_smb_is_as_full_as_its_write_pointer_is_ahead),
		cmocka_unit_test(a_unit_is_started_with_context_ids_and_timestamps_and_never_reset),
		cmocka_unit_test(the_recording_gets_the_trace_id_that_the_hardware_shows),
		cmocka_unit_test(a_read_of_the_whole_buffer_is_a_wrap),
		cmocka_unit_test(fullness_counts_from_where_the_write_pointer_was_at_the_start),
		cmocka_unit_test(
			a_first_comparator_that_perf_left_for_user_space_is_turned_for_a_kernel_filter),
		cmocka_unit_test(closing_restores_every_setting),
		cmocka_unit_test(what_a_dead_holder_left_is_listed_and_then_restored),
		cmocka_unit_test(a_live_holder_is_named_and_left_alone),
		cmocka_unit_test(an_etf_that_another_tool_uses_blocks_the_etr_behind_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
