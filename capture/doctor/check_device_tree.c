/* Checks the hardware's description: nodes that are absent, disabled or unbound, and broken paths.
 */
#include "capture/doctor/exam.h"
#include "capture/topology/device_tree.h"
#include "common/units.h"

static struct error *report_absent(struct exam *exam)
{
	struct compatibles board = node_compatibles(sysfs_path(exam->root, DEVICE_TREE).text);
	const char *soc = "this SoC";

	/* The list goes from the board to its chip. */
	for (const char *one = board.text; one < board.text + board.size; one += strlen(one) + 1)
		soc = one;
	TRY(exam_find(
		exam, VERDICT_ERROR,
		"the device tree has no CoreSight nodes, though such cores usually have trace units"));
	return exam_fix(exam,
			"describe the trace units, funnels and sinks of %s; cstrace's dts folder "
			"has an overlay for the Jetson TX2",
			soc);
}

/* The CPU that a trace unit's node names, or NULL. */
static const struct cpu *cpu_of_node(const struct exam *exam, const char *node)
{
	int64_t handle = node_cell_or(node, "cpu", 0);

	array_for_each (cpu, &exam->topology->cpus)
		if (handle &&
		    handle == node_handle(sysfs_path(exam->root, CPU_DEVICES "/cpu%d/of_node",
						     cpu->number)
						  .text))
			return cpu;
	return NULL;
}

/* The unbound node that the node `from`, which may be NULL, names as an output; or NULL. */
static struct error *find_missing_node(const struct exam *exam, const char *from,
				       const struct firmware_node **missing)
{
	AUTO_ENDPOINTS struct endpoints outputs = { 0 };

	*missing = NULL;
	if (from)
		TRY(node_endpoints(from, &outputs));
	array_for_each (node, &exam->firmware.nodes) {
		AUTO_ENDPOINTS struct endpoints inputs = { 0 };

		if (!node->bound)
			TRY(node_endpoints(node->path, &inputs));
		array_for_each (input, &inputs)
			array_for_each (output, &outputs)
				if (!output->is_input && output->remote &&
				    output->remote == input->handle)
					*missing = node;
	}
	return NULL;
}

static struct error *explain_unbound(struct exam *exam, const struct firmware_node *node)
{
	struct compatibles compatibles = node_compatibles(node->path);
	const struct cpu *cpu = cpu_of_node(exam, node->path);
	const struct firmware_node *next;

	TRY(find_missing_node(exam, node->path, &next));
	if (compatibles_include(&compatibles, "arm,primecell") &&
	    !sysfs_exists(node->path, "clocks"))
		return exam_fix(exam, "give it clocks and clock-names = \"apb_pclk\", without "
				      "which the AMBA bus ignores it");
	if (node->driver == DRIVER_ETM4 && !cpu)
		return exam_fix(exam, "give it a cpu property that names its CPU's node");
	if (cpu && !cpu->online)
		return exam_fix(exam,
				"bring CPU %d online; an old kernel must boot with it online, so "
				"check maxcpus=",
				cpu->number);
	/* A driver puts off its probe until each output's device exists. */
	if (next)
		return exam_fix(exam, "it waits for the node after it, %s; see to that one first",
				node_name(next->path));
	return exam_fix(
		exam,
		"look for the driver's complaint in dmesg: the address, clock or power domain "
		"may be wrong, %s",
		node->driver == DRIVER_TMC ? "or fuses may forbid an ETR"
					   : "or the driver may not know this part's ID");
}

static struct error *check_node(struct exam *exam, const struct firmware_node *node)
{
	/* A missing driver is the kernel check's finding. */
	if (!exam->kernel.has_driver[node->driver])
		return NULL;
	TRY(exam_find(exam, exam_severity(exam), "no driver took the node %s",
		      node_name(node->path)));
	return explain_unbound(exam, node);
}

#define MOST_NAMED_NODES 16

static struct error *report_disabled(struct exam *exam)
{
	char names[MOST_NAMED_NODES * 64] = "";
	size_t count = 0, used = 0;

	array_for_each (node, &exam->firmware.nodes)
		if (!node->enabled && count++ < MOST_NAMED_NODES)
			used += snprintf(names + used, sizeof names - used, "%s%.60s",
					 used ? ", " : "", node_name(node->path));
	if (!count)
		return NULL;
	TRY(exam_find(exam, exam_severity(exam), "%zu node%s disabled: %s%s", count,
		      count == 1 ? " is" : "s are", names,
		      count > MOST_NAMED_NODES ? " and more" : ""));
	return exam_fix(exam, "set status = \"okay\" in the device tree, and reboot");
}

struct error *check_device_tree(struct exam *exam)
{
	const struct firmware *firmware = &exam->firmware;
	bool has_trace_unit = false, all_bound = true;

	if (!firmware->has_device_tree)
		return NULL;
	if (!firmware->nodes.count)
		return exam->topology->components.count ? NULL : report_absent(exam);
	TRY(report_disabled(exam));
	array_for_each (node, &firmware->nodes) {
		has_trace_unit |= node->driver == DRIVER_ETM4;
		all_bound &= node->bound;
		if (node->enabled && !node->bound)
			TRY(check_node(exam, node));
	}
	if (!has_trace_unit) {
		TRY(exam_find(exam, VERDICT_ERROR, "no node describes an ETMv4 or ETE trace unit"));
		TRY(exam_fix(exam, "add an arm,coresight-etm4x node for each CPU that has one"));
	}
	if (all_bound && exam_is_clear(exam))
		TRY(exam_find(exam, VERDICT_OK, "%zu CoreSight node%s, all bound to drivers",
			      firmware->nodes.count, plural(firmware->nodes.count)));
	return NULL;
}

/* The last component that trace from `start` gets to. */
static const struct component *dead_end(const struct component *start)
{
	for (int steps = 0; steps < MAX_PATH_STEPS && start->outputs.count; steps++) {
		if (start->outputs.items[0].to->kind == COMPONENT_HELPER)
			break;
		start = start->outputs.items[0].to;
	}
	return start;
}

static struct error *explain_dead_end(struct exam *exam, const struct component *end)
{
	const struct firmware_node *missing;

	TRY(find_missing_node(exam, end->node, &missing));
	if (missing && !missing->enabled)
		return exam_fix(exam, "enable the next node, %s", node_name(missing->path));
	if (missing)
		return exam_fix(exam, "the next node, %s, needs its driver, %s",
				node_name(missing->path),
				coresight_drivers[missing->driver].module);
	if (end->node)
		return exam_fix(exam,
				"in the device tree, give %s an output port whose remote-endpoint "
				"is the next device's input",
				node_name(end->node));
	return exam_fix(exam,
			"load the sink's driver, or have the firmware describe what follows %s",
			end->name);
}

static struct error *report_dead_ends(struct exam *exam)
{
	const struct topology *topology = exam->topology;
	struct cpu_list stranded = cpus_in_state(topology, CPU_NO_SINK);

	array_for_each (end, &topology->components) {
		struct cpu_list cpus = { 0 };

		cpu_list_for_each (cpu, &stranded)
			if (dead_end(topology_cpu(topology, cpu)->unit->component) == end)
				cpu_list_add(&cpus, cpu);
		if (!cpu_list_count(&cpus))
			continue;
		TRY(exam_find(exam, exam_severity(exam),
			      "no path leads from %s to a sink: it ends at %s",
			      name_cpus(&cpus).text, end->name));
		TRY(explain_dead_end(exam, end));
	}
	return NULL;
}

struct error *check_paths(struct exam *exam)
{
	const struct topology *topology = exam->topology;

	TRY(report_dead_ends(exam));
	if (!cpu_list_count(&topology->traceable) || !exam_is_clear(exam))
		return NULL;
	array_for_each (sink, &topology->sinks) {
		if (sink->kind != SINK_ETR || cpu_list_count(&sink->cpus))
			continue;
		const struct cpu *first =
			topology_cpu(topology, cpu_list_next(&topology->traceable, -1));
		const struct component *end = dead_end(first->unit->component);

		TRY(exam_find(exam, VERDICT_WARNING,
			      "no path leads to the ETR %s: CPU %d's ends at %s", sink->name,
			      first->number, end->name));
		TRY(explain_dead_end(exam, end));
	}
	if (!topology->links_known)
		return exam_find(exam, VERDICT_NOTE,
				 "this kernel does not show the links between devices");
	return exam_is_clear(exam)
		       ? exam_find(exam, VERDICT_OK, "each trace unit has a path to a sink")
		       : NULL;
}
