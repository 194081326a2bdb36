/* Watching sysfs, which disturbs no traced CPU. */
#include "capture/session/hotplug.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>

#include "capture/failure.h"

void avoid_traced_cpus(const struct plan *plan)
{
	cpu_set_t untraced;

	CPU_ZERO(&untraced);
	array_for_each (cpu, &plan->topology->cpus)
		if (!cpu_list_has(&plan->traced, cpu->number))
			CPU_SET(cpu->number, &untraced);
	sched_setaffinity(0, sizeof untraced, &untraced);
}

static int open_probe(const struct plan *plan, int cpu)
{
	return open(
		sysfs_path(plan->topology->root, CPU_DEVICES "/cpu%d/topology/core_id", cpu).text,
		O_RDONLY | O_CLOEXEC);
}

struct error *hotplug_open(const struct plan *plan, struct hotplug *hotplug)
{
	struct sysfs_path online = sysfs_path(plan->topology->root, CPU_DEVICES "/online");

	*hotplug = (struct hotplug){ plan, open(online.text, O_RDONLY | O_CLOEXEC), { 0 } };
	if (hotplug->online_fd < 0)
		return error_errno("cannot open %s", online.text);
	TRY_ALLOC(array_reserve(&hotplug->cpus, plan->topology->cpus.count));
	array_for_each (cpu, &plan->topology->cpus)
		hotplug->cpus.items[hotplug->cpus.count++] = (struct watched_cpu){
			.number = cpu->number,
			.watched = cpu->online,
			.probe = cpu->online ? open_probe(plan, cpu->number) : -1,
			.last_look = capture_now(),
		};
	return NULL;
}

static struct error *read_online(const struct hotplug *hotplug, struct cpu_list *online)
{
	struct cpu_list_text list = { "" };

	if (pread(hotplug->online_fd, list.text, sizeof list.text - 1, 0) < 0)
		return error_errno("cannot read which CPUs are online");
	list.text[strcspn(list.text, "\n")] = '\0';
	return cpu_list_parse(list.text, online);
}

static void stop_watching(struct watched_cpu *cpu)
{
	close_descriptor(&cpu->probe);
	cpu->probe = -1;
	cpu->watched = false;
}

static bool has_been_offline(const struct watched_cpu *cpu)
{
	char byte;

	return cpu->probe >= 0 && pread(cpu->probe, &byte, sizeof byte, 0) < 0;
}

static struct error *take_up(const struct plan *plan, struct watched_cpu *cpu, struct feed *feed,
			     struct backend *backend, const struct capture_output *output)
{
	cpu->probe = open_probe(plan, cpu->number);
	TRY(feed_read(feed, output));
	TRY(feed_reopen_cpu(feed, cpu->number));
	if (cpu_list_has(&plan->traced, cpu->number)) {
		TRY(backend_resume_cpu(backend, cpu->number));
		/* A thread's own events go on by themselves. */
		if (plan->attachment == ATTACH_CPUS)
			TRY(output->loss(output->taker,
					 &(struct trace_loss){ cpu->last_look, capture_now(),
							       cpu->number,
							       TRAILER_LOSS_HOTPLUG }));
	} else {
		/* The kernel moved us away when the last of our CPUs went offline. */
		avoid_traced_cpus(plan);
	}
	cpu->watched = true;
	return NULL;
}

struct error *hotplug_follow(struct hotplug *hotplug, struct feed *feed, struct backend *backend,
			     const struct capture_output *output, bool *returned)
{
	uint64_t now = capture_now();
	struct cpu_list online;

	TRY(read_online(hotplug, &online));
	array_for_each (cpu, &hotplug->cpus) {
		bool is_online = cpu_list_has(&online, cpu->number);

		if (!is_online && cpu->watched)
			backend_lose_cpu(backend, cpu->number);
		if (!is_online || has_been_offline(cpu))
			stop_watching(cpu);
		if (is_online && !cpu->watched) {
			/* It is listed as online a little before perf accepts it. */
			TRY(error_unless(take_up(hotplug->plan, cpu, feed, backend, output),
					 ENODEV));
			*returned |= cpu->watched;
			if (!cpu->watched) {
				stop_watching(cpu);
				continue;
			}
		}
		cpu->last_look = now;
	}
	return NULL;
}

void hotplug_close(struct hotplug *hotplug)
{
	if (!hotplug->plan)
		return;
	array_for_each (cpu, &hotplug->cpus)
		stop_watching(cpu);
	array_free(&hotplug->cpus);
	close_descriptor(&hotplug->online_fd);
	hotplug->plan = NULL;
}
