/* Lists the devices on the CoreSight bus, and finds the links between them. */
#include "capture/topology/device_tree.h"
#include "capture/topology/parts.h"

/* By attributes, which have been the same since the bus was added. */
static enum component_kind kind_of(const char *path)
{
	if (sysfs_exists(path, "enable_sink"))
		return COMPONENT_SINK;
	if (sysfs_exists(path, "enable_source"))
		return sysfs_exists(path, "cpu") ? COMPONENT_TRACE_UNIT : COMPONENT_SOURCE;
	if (strcmp(sysfs_line(path, "uevent").text, "DEVTYPE=link") == 0)
		return COMPONENT_LINK;
	return COMPONENT_HELPER;
}

static struct error *add_component(struct topology *topology, const char *name)
{
	struct sysfs_path path = sysfs_path(topology->root, CORESIGHT_DEVICES "/%s", name);
	struct sysfs_path node = sysfs_resolve(path.text, "../of_node");
	struct component *component;

	TRY_ALLOC(array_extend(&topology->components, topology->components.count + 1));
	component = array_last(&topology->components);
	component->kind = kind_of(path.text);
	TRY_ALLOC(component->name = strdup(name));
	TRY_ALLOC(component->path = strdup(path.text));
	if (node.text[0])
		TRY_ALLOC(component->node = strdup(node.text));
	return NULL;
}

struct error *read_components(struct topology *topology)
{
	AUTO_NAMES struct sysfs_names names = { 0 };

	topology->has_bus = sysfs_exists(topology->root, CORESIGHT_BUS);
	TRY(sysfs_list(topology->root, CORESIGHT_DEVICES, &names));
	array_for_each (name, &names)
		TRY(add_component(topology, *name));
	return NULL;
}

/* The component that a link in connections/ leads to, or NULL. */
static const struct component *neighbour(const struct topology *topology,
					 const struct component *component, const char *link)
{
	struct sysfs_path target =
		sysfs_resolve(sysfs_path(component->path, "connections").text, link);

	return topology_component(topology, basename(target.text));
}

static struct error *find_input_port(const struct topology *topology, const struct component *from,
				     struct connection *connection)
{
	AUTO_NAMES struct sysfs_names links = { 0 };

	TRY(sysfs_list(connection->to->path, "connections", &links));
	array_for_each (link, &links) {
		int port = sysfs_name_index(*link, "in:");

		if (port != UNKNOWN_ID && neighbour(topology, connection->to, *link) == from)
			connection->to_port = port;
	}
	return NULL;
}

static struct error *follow_connections(const struct topology *topology,
					struct component *component)
{
	AUTO_NAMES struct sysfs_names links = { 0 };

	TRY(sysfs_list(component->path, "connections", &links));
	array_for_each (link, &links) {
		struct connection connection = { neighbour(topology, component, *link),
						 sysfs_name_index(*link, "out:"), UNKNOWN_ID };

		if (!connection.to || connection.from_port == UNKNOWN_ID)
			continue;
		TRY(find_input_port(topology, component, &connection));
		TRY_ALLOC(array_push(&component->outputs, connection));
	}
	return NULL;
}

/* The endpoints of each component, in the same order. */
struct graph {
	ARRAY(struct endpoints) of;
};

static void graph_free(struct graph *graph)
{
	array_for_each (endpoints, &graph->of)
		array_free(endpoints);
	array_free(&graph->of);
}

static struct connection far_end(const struct topology *topology, const struct graph *graph,
				 const struct endpoint *output)
{
	for (size_t i = 0; i < graph->of.count; i++)
		array_for_each (input, &graph->of.items[i])
			if (input->handle == output->remote)
				return (struct connection){ &topology->components.items[i],
							    output->port, input->port };
	return (struct connection){ 0 };
}

/* Outputs only, as the kernel does: on L4T an input may name four remotes, or none. */
static struct error *follow_device_tree(struct topology *topology)
{
	CLEANUP(graph_free) struct graph graph = { 0 };
	struct component *components = topology->components.items;

	TRY_ALLOC(array_extend(&graph.of, topology->components.count));
	for (size_t i = 0; i < graph.of.count; i++)
		if (components[i].node)
			TRY(node_endpoints(components[i].node, &graph.of.items[i]));
	for (size_t i = 0; i < graph.of.count; i++) {
		array_for_each (output, &graph.of.items[i]) {
			if (output->is_input || !output->remote)
				continue;
			struct connection connection = far_end(topology, &graph, output);

			if (connection.to)
				TRY_ALLOC(array_push(&components[i].outputs, connection));
		}
	}
	return NULL;
}

/* With nothing to tell the links, the kernel is left to refuse a path that is not there. */
static struct error *assume_links(struct topology *topology)
{
	array_for_each (unit, &topology->components)
		array_for_each (sink, &topology->components)
			if (unit->kind == COMPONENT_TRACE_UNIT && sink->kind == COMPONENT_SINK)
				TRY_ALLOC(array_push(
					&unit->outputs,
					(struct connection){ sink, UNKNOWN_ID, UNKNOWN_ID }));
	return NULL;
}

struct error *read_links(struct topology *topology)
{
	bool has_connections = false, has_nodes = false;

	array_for_each (component, &topology->components) {
		/* A TRBE needs no link, and is newer than connections/. */
		has_connections |= sysfs_exists(component->path, "connections") ||
				   sysfs_name_index(component->name, "trbe") != UNKNOWN_ID;
		has_nodes |= component->node != NULL;
	}
	topology->links_known = has_connections || has_nodes;
	if (!has_connections)
		return has_nodes ? follow_device_tree(topology) : assume_links(topology);
	array_for_each (component, &topology->components)
		TRY(follow_connections(topology, component));
	return NULL;
}
