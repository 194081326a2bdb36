/* What is decided for each request on each generation of kernel, on sysfs trees built here. */
#include "capture/plan/plan.h"
#include "tests/unit/machine.h"
#include "tests/unit/unit.h"

static const struct rights root = { .sysfs = true, .whole_cpus = true, .host_ids = true };
static const struct rights user = { .host_ids = true };

struct planning {
	struct topology *topology;
	struct plan plan;
};

#define AUTO_PLANNING CLEANUP(planning_free)

static void planning_free(struct planning *planning)
{
	plan_free(&planning->plan);
	topology_free(TAKE(planning->topology));
}

static struct error *plan_as(struct planning *planning, const struct machine *machine,
			     struct rights rights, struct trace_request request)
{
	planning_free(planning);
	planning->topology = machine_topology(machine);
	return plan_make(planning->topology, &request, rights, &planning->plan);
}

#define PLAN_AS(rights, ...) plan_as(&made, &machine, rights, (struct trace_request){ __VA_ARGS__ })
#define PLAN(...) PLAN_AS(root, __VA_ARGS__)

#define ON(make_machine)                                                                           \
	AUTO_MACHINE struct machine machine = make_machine();                                      \
	AUTO_PLANNING struct planning made = { 0 }

static struct cpu_list cpus(const char *text)
{
	struct cpu_list list;

	assert_ok(cpu_list_parse(text, &list));
	return list;
}

static void assert_plan(const struct planning *made, enum backend_kind backend,
			enum attachment attachment, const char *traced)
{
	assert_int_equal(made->plan.request.backend, backend);
	assert_int_equal(made->plan.attachment, attachment);
	assert_string_equal(cpu_list_format(&made->plan.traced).text, traced);
}

static bool says(const struct notes *notes, const char *part)
{
	array_for_each (line, &notes->lines)
		if (strstr(*line, part))
			return true;
	return false;
}

TEST(cpus_without_a_unit_or_offline_are_skipped_with_a_line_each)
{
	ON(machine_l4t_tx2);
	machine_set_online(&machine, 4, false);
	assert_ok(PLAN(.cpus = cpus("0-7")));
	assert_plan(&made, BACKEND_SYSFS, ATTACH_CPUS, "0,3,5");
	assert_int_equal(made.plan.notes.lines.count, 4);
	assert_true(says(&made.plan.notes, "CPU 1: the kernel has no trace unit for it (NVIDIA"));
	assert_true(says(&made.plan.notes, "CPU 4: it is offline"));
	assert_true(says(&made.plan.notes, "CPUs 6-7: not on this machine"));
}

TEST(asking_only_for_denvers_fails_and_names_the_traceable_cpus)
{
	ON(machine_l4t_tx2);
	assert_error(PLAN(.cpus = cpus("1,2")), "try: cstrace record --cpus 0,3-5");
}

TEST(on_4_9_auto_takes_sysfs_and_the_etr_for_every_scope)
{
	ON(machine_l4t_tx2);
	for (enum trace_scope scope = SCOPE_CPUS; scope <= SCOPE_THREAD; scope++) {
		assert_ok(PLAN(.scope = scope));
		assert_plan(&made, BACKEND_SYSFS, ATTACH_CPUS, "0,3-5");
		assert_string_equal(made.plan.sinks.items->sink->name, "8050000.etr");
		assert_true(made.plan.context_ids);
	}
}

TEST(on_4_9_perf_never_gets_two_events_on_a_sink)
{
	ON(machine_l4t_tx2);
	assert_error(PLAN(.backend = BACKEND_PERF), "try: --backend sysfs");
	assert_error(PLAN(.backend = BACKEND_PERF, .cpus = cpus("0,3"), .pinned = true),
		     "only one CPU");
	assert_error(PLAN(.backend = BACKEND_PERF, .scope = SCOPE_PROCESS), "only one CPU");
	assert_ok(PLAN(.backend = BACKEND_PERF, .cpus = cpus("3")));
	assert_plan(&made, BACKEND_PERF, ATTACH_CPUS, "3");
	assert_false(made.plan.context_ids);
	assert_ok(PLAN(.backend = BACKEND_PERF, .scope = SCOPE_PROCESS, .pinned = true));
	assert_plan(&made, BACKEND_PERF, ATTACH_CPUS, "5");
	assert_true(says(&made.plan.notes, "runs on CPU 5 alone"));
}

TEST(on_4_9_an_event_follows_a_thread_only_while_the_denvers_are_offline)
{
	ON(machine_l4t_tx2);
	assert_ok(PLAN(.backend = BACKEND_PERF, .scope = SCOPE_THREAD, .pinned = true));
	assert_plan(&made, BACKEND_PERF, ATTACH_CPUS, "5");
	machine_set_online(&machine, 1, false);
	machine_set_online(&machine, 2, false);
	assert_ok(PLAN(.backend = BACKEND_PERF, .scope = SCOPE_THREAD, .pinned = true));
	assert_plan(&made, BACKEND_PERF, ATTACH_THREAD, "0,3-5");
}

TEST(on_4_9_perf_refuses_what_it_would_silently_not_do)
{
	ON(machine_l4t_tx2);
	struct cpu_list one = cpus("0");

	assert_error(PLAN(.backend = BACKEND_PERF, .cpus = one, .features.cycle_counts = true),
		     "cannot turn on cycle counts");
	assert_error(PLAN(.backend = BACKEND_PERF, .cpus = one, .features.return_stack = true),
		     "cannot turn on the return stack");
	assert_error(PLAN(.backend = BACKEND_PERF, .cpus = one, .snapshot = true), "snapshot");
	assert_error(PLAN(.backend = BACKEND_PERF, .cpus = one, .filter_count = 1), "no filter");
}

TEST(on_4_9_an_a57_takes_two_filters_and_on_6_1_four)
{
	ON(machine_l4t_tx2);
	assert_ok(PLAN(.filter_count = 2));
	assert_error(PLAN(.filter_count = 3), "takes 2 address ranges");
	machine_destroy(&machine);
	machine = machine_mainline_tx2();
	assert_ok(PLAN(.filter_count = 4));
	assert_error(PLAN(.filter_count = 5), "takes 4 address ranges");
}

TEST(on_4_9_everything_needs_root_and_the_etr_keeps_its_size)
{
	ON(machine_l4t_tx2);
	assert_error(PLAN_AS(user, .scope = SCOPE_THREAD), "needs root");
	assert_error(PLAN_AS(user, .scope = SCOPE_THREAD, .backend = BACKEND_PERF), "needs root");
	assert_ok(PLAN(.buffer_size = 8 * MIB));
	assert_true(says(&made.plan.notes, "stays 1.0 MiB"));
}

TEST(without_thread_ids_in_the_context_register_switch_records_serve)
{
	ON(machine_l4t_tx2);
	machine_write(&machine, "proc/config.gz", "# CONFIG_PID_IN_CONTEXTIDR is not set");
	assert_ok(PLAN(.scope = SCOPE_CPUS));
	assert_false(made.plan.context_ids);
	assert_true(says(&made.plan.warnings, "without CONFIG_PID_IN_CONTEXTIDR"));
}

TEST(on_6_1_a_process_on_a_shared_sink_is_traced_by_cpu_unless_the_user_may_not)
{
	ON(machine_mainline_tx2);
	assert_ok(PLAN(.scope = SCOPE_PROCESS));
	assert_plan(&made, BACKEND_PERF, ATTACH_CPUS, "0,3-5");
	assert_true(says(&made.plan.notes, "other processes"));
	assert_ok(PLAN(.scope = SCOPE_THREAD));
	assert_plan(&made, BACKEND_PERF, ATTACH_THREAD, "0,3-5");
	assert_ok(PLAN(.scope = SCOPE_THREAD, .cpus = cpus("3,4")));
	assert_plan(&made, BACKEND_PERF, ATTACH_THREADS, "3-4");
	assert_ok(PLAN_AS(user, .scope = SCOPE_PROCESS));
	assert_plan(&made, BACKEND_PERF, ATTACH_THREADS, "0,3-5");
	assert_error(PLAN_AS(user, .scope = SCOPE_CPUS), "may not trace whole CPUs");
}

TEST(auto_turns_to_sysfs_for_a_setting_that_perf_lacks)
{
	ON(machine_mainline_tx2);
	machine_remove(&machine, CS_ETM_PMU "/format/branch_broadcast");
	assert_ok(PLAN(.features.branch_broadcast = true));
	assert_plan(&made, BACKEND_SYSFS, ATTACH_CPUS, "0,3-5");
}

TEST(a_setting_that_the_hardware_lacks_is_refused)
{
	ON(machine_mainline_tx2);
	machine_set(&machine, "etm4", "trcidr/trcidr0", "0x28000ca1");
	assert_error(PLAN(.features.return_stack = true), "CPU 4 cannot do --return-stack");
}

TEST(each_cluster_gets_its_own_sink_and_a_named_one_leaves_the_others_out)
{
	ON(machine_two_clusters);
	assert_ok(PLAN(.scope = SCOPE_CPUS));
	assert_int_equal(made.plan.sinks.count, 2);
	assert_string_equal(cpu_list_format(&made.plan.sinks.items[1].cpus).text, "2-3");
	assert_ok(PLAN(.sink = "tmc_etf1"));
	assert_plan(&made, BACKEND_PERF, ATTACH_CPUS, "2-3");
	assert_error(PLAN(.sink = "etr"), "no sink called 'etr'");
}

TEST(with_a_sink_for_each_cpu_a_process_has_its_own_events)
{
	ON(machine_ete_server);
	assert_ok(PLAN(.scope = SCOPE_PROCESS));
	assert_plan(&made, BACKEND_PERF, ATTACH_THREADS, "0-127");
	assert_false(says(&made.plan.notes, "other processes"));
	assert_error(PLAN(.backend = BACKEND_SYSFS), "cannot use a TRBE");
}

TEST(an_old_kernel_at_el2_is_known_by_its_timer_and_names_no_threads)
{
	ON(machine_mainline_tx2);

	machine_write(&machine, "proc/interrupts", " 26:  26  26  GICv3  30 Level  arch_timer");
	assert_ok(PLAN(.scope = SCOPE_CPUS));
	assert_true(!made.plan.kernel_at_el2 && made.plan.context_ids);
	machine_write(&machine, "proc/interrupts", " 13:  17  13  GICv3  26 Level  arch_timer");
	assert_ok(PLAN(.scope = SCOPE_CPUS));
	assert_true(made.plan.kernel_at_el2 && !made.plan.context_ids);
	assert_true(says(&made.plan.warnings, "cannot trace context IDs"));
}

TEST(where_perf_would_flood_the_trace_with_timestamps_auto_takes_sysfs)
{
	ON(machine_mainline_tx2);

	assert_ok(PLAN(.scope = SCOPE_CPUS));
	assert_int_equal(made.plan.request.backend, BACKEND_PERF);
	machine_remove(&machine, STROBING_PARAMETERS);
	assert_ok(PLAN(.scope = SCOPE_CPUS));
	assert_int_equal(made.plan.request.backend, BACKEND_SYSFS);
	assert_ok(PLAN(.scope = SCOPE_CPUS, .features.no_timestamps = true));
	assert_int_equal(made.plan.request.backend, BACKEND_PERF);
}

TEST(an_smb_is_a_sink_and_sysfs_has_no_trace_ids_for_128_cpus)
{
	ON(machine_ete_server);

	machine_set(&machine, "ultra_smb0", "enable_sink", "0");
	machine_set(&machine, "ultra_smb0", "mgmt/buf_size", "0x200000");
	for (int cpu = 0; cpu < 128; cpu++)
		machine_link(&machine,
			     sysfs_path(CORESIGHT_DEVICES, "ete%d/connections/out:0", cpu).text,
			     CORESIGHT_DEVICES "/ultra_smb0");
	assert_ok(PLAN(.sink = "smb"));
	assert_int_equal(made.plan.sinks.items->sink->size, 2 * MIB);
	assert_int_equal(made.plan.cpus.count, 128);
	assert_error(PLAN(.sink = "smb", .backend = BACKEND_SYSFS), "trace IDs for 111 CPUs");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(where_perf_would_flood_the_trace_with_timestamps_auto_takes_sysfs),
		cmocka_unit_test(an_smb_is_a_sink_and_sysfs_has_no_trace_ids_for_128_cpus),
		cmocka_unit_test(an_old_kernel_at_el2_is_known_by_its_timer_and_names_no_threads),
		cmocka_unit_test(cpus_without_a_unit_or_offline_are_skipped_with_a_line_each),
		cmocka_unit_test(asking_only_for_denvers_fails_and_names_the_traceable_cpus),
		cmocka_unit_test(on_4_9_auto_takes_sysfs_and_the_etr_for_every_scope),
		cmocka_unit_test(on_4_9_perf_never_gets_two_events_on_a_sink),
		cmocka_unit_test(
			on_4_9_an_event_follows_a_thread_only_while_the_denvers_are_offline),
		cmocka_unit_test(on_4_9_perf_refuses_what_it_would_silently_not_do),
		cmocka_unit_test(on_4_9_an_a57_takes_two_filters_and_on_6_1_four),
		cmocka_unit_test(on_4_9_everything_needs_root_and_the_etr_keeps_its_size),
		cmocka_unit_test(without_thread_ids_in_the_context_register_switch_records_serve),
		cmocka_unit_test(
			on_6_1_a_process_on_a_shared_sink_is_traced_by_cpu_unless_the_user_may_not),
		cmocka_unit_test(auto_turns_to_sysfs_for_a_setting_that_perf_lacks),
		cmocka_unit_test(a_setting_that_the_hardware_lacks_is_refused),
		cmocka_unit_test(
			each_cluster_gets_its_own_sink_and_a_named_one_leaves_the_others_out),
		cmocka_unit_test(with_a_sink_for_each_cpu_a_process_has_its_own_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
