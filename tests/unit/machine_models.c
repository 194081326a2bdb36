/* The ready-made machines. Names and values are those that the real drivers show. */
#include <endian.h>

#include "tests/unit/machine.h"
#include "tests/unit/unit.h"

#define MIDR_A57 0x411fd073
#define MIDR_DENVER2 0x4e0f0030
#define MIDR_NEOVERSE_N2 0x410fd490

static const int a57_cpus[] = { 0, 3, 4, 5 };

/* `settings` is "name=value", separated by commas. */
static void write_each(const struct machine *machine, const char *folder, const char *settings)
{
	AUTO_FREE char *copy = strdup(settings);
	char *rest = copy;

	assert_non_null(copy);
	for (char *value; (value = strsep(&rest, ","));) {
		const char *name = strsep(&value, "=");

		machine_write(machine, sysfs_path(folder, "%s", name).text, "%s", value);
	}
}

static void set_each(const struct machine *machine, const char *device, const char *settings)
{
	write_each(machine, sysfs_path(CORESIGHT_DEVICES, "%s", device).text, settings);
}

static void put_string(const struct machine *machine, const char *node, const char *property,
		       const char *value)
{
	machine_write_bytes(machine, sysfs_path(DEVICE_TREE, "%s/%s", node, property).text, value,
			    strlen(value) + 1);
}

static void put_cell(const struct machine *machine, const char *node, const char *property,
		     uint32_t value)
{
	uint32_t cell = htobe32(value);

	machine_write_bytes(machine, sysfs_path(DEVICE_TREE, "%s/%s", node, property).text, &cell,
			    sizeof cell);
}

static uint32_t cpu_handle(int cpu)
{
	return 0x1000 + cpu;
}

/* `node` is NULL on a machine without a device tree. */
static void add_core(const struct machine *machine, int cpu, uint32_t midr, const char *node,
		     const char *compatible)
{
	machine_write(machine,
		      sysfs_path(CPU_DEVICES, "cpu%d/regs/identification/midr_el1", cpu).text,
		      "0x%016x", midr);
	if (!node)
		return;
	put_string(machine, node, "compatible", compatible);
	put_cell(machine, node, "phandle", cpu_handle(cpu));
	machine_link(machine, sysfs_path(CPU_DEVICES, "cpu%d/of_node", cpu).text,
		     sysfs_path(DEVICE_TREE, "%s", node).text);
}

/* The boot core is cpu@2, so unit addresses are not CPU numbers. */
static struct machine tx2_cores(const char *a57, const char *denver)
{
	static const int unit_addresses[] = { 2, 0, 1, 3, 4, 5 };
	struct machine machine = machine_plain(6);

	put_string(&machine, ".", "compatible", "nvidia,tegra186");
	for (int cpu = 0; cpu < 6; cpu++) {
		bool is_denver = cpu == 1 || cpu == 2;

		add_core(&machine, cpu, is_denver ? MIDR_DENVER2 : MIDR_A57,
			 sysfs_path("cpus", "cpu@%d", unit_addresses[cpu]).text,
			 is_denver ? denver : a57);
	}
	return machine;
}

static void add_node(const struct machine *machine, const char *node, const char *kind)
{
	char compatible[64];

	snprintf(compatible, sizeof compatible, "arm,coresight-%s", kind);
	put_string(machine, node, "compatible", compatible);
	put_string(machine, node, "status", "okay");
}

/* A device on the bus, below the hardware's own device, which links to `node` if there is one. */
static void add_device(const struct machine *machine, const char *name, const char *type,
		       const char *node, const char *kind)
{
	struct sysfs_path parent = sysfs_path("sys/devices/platform", "%s", node ? node : name);
	struct sysfs_path folder = sysfs_path(parent.text, "%s", name);

	machine_write(machine, sysfs_path(folder.text, "uevent").text, "DEVTYPE=%s", type);
	machine_link(machine, sysfs_path(CORESIGHT_DEVICES, "%s", name).text, folder.text);
	if (strstr(type, "sink"))
		machine_set(machine, name, "enable_sink", "0");
	if (strcmp(type, "source") == 0)
		machine_set(machine, name, "enable_source", "0");
	if (node) {
		add_node(machine, node, kind);
		machine_link(machine, sysfs_path(parent.text, "of_node").text,
			     sysfs_path(DEVICE_TREE, "%s", node).text);
	}
}

/* A Cortex-A57's, with the attributes of Linux 4.9. */
static void add_etm(const struct machine *machine, const char *name, const char *node, int cpu)
{
	add_device(machine, name, "source", node, "etm4x");
	if (node)
		put_cell(machine, node, "cpu", cpu_handle(cpu));
	machine_write(machine, sysfs_path(CORESIGHT_DEVICES, "%s/cpu", name).text, "%d", cpu);
	machine_link(machine, sysfs_path(CS_ETM_PMU, "cpu%d", cpu).text,
		     sysfs_path(CORESIGHT_DEVICES, "%s", name).text);
	set_each(machine, name,
		 "trcidr/trcidr0=0x28000ea1,trcidr/trcidr1=0x4100f402,trcidr/trcidr2=0x488,"
		 "trcidr/trcidr3=0x17b0004,trcidr/trcidr4=0x11170004,trcidr/trcidr5=0x28c7081e,"
		 "trcidr/trcidr8=0x0,mgmt/trcauthstatus=0xcc,mgmt/trcconfig=0x0,"
		 "mgmt/trctraceid=0x0,mode=0x0,reset=,syncfreq=0xc,cyc_threshold=0x0,bb_ctrl=0x0,"
		 "event=0x0,event_instren=0x0,event_ts=0x0,event_vinst=0x1,ns_exlevel_vinst=0x0,"
		 "s_exlevel_vinst=0x0,nr_addr_cmp=0x4,nr_cntr=0x2,nr_resource=0x8,numcidc=0x1,"
		 "addr_idx=0x0,addr_range=0x0 0xffffffffffffffff,addr_ctxtype=none,"
		 "addr_context=0x0,addr_instdatatype=instr,ctxid_idx=0x0,ctxid_pid=0x0,"
		 "ctxid_masks=0x0 0x0,cntr_idx=0x0,cntrldvr=0x0,cntr_val=0x0,cntr_ctrl=0x0,"
		 "res_idx=0x0,res_ctrl=0x0");
}

static void add_newer_etm(const struct machine *machine, const char *name, const char *node,
			  int cpu)
{
	add_etm(machine, name, node, cpu);
	set_each(machine, name,
		 "mode=0x8000000,ns_exlevel_vinst=0x4,s_exlevel_vinst=0xb,addr_range=0x0 0x0,"
		 "addr_cmp_view=addr_cmp[0] unused,addr_exlevel_s_ns=0x0,ts_source=-1,"
		 "mgmt/trcdevarch=0x47704a13");
}

static void add_tmc(const struct machine *machine, const char *name, const char *node,
		    enum sink_kind kind)
{
	add_device(machine, name, kind == SINK_ETF ? "linksink" : "sink", node, "tmc");
	set_each(machine, name,
		 "mgmt/ctl=0x0,mgmt/sts=0x4,mgmt/mode=0x0,mgmt/rrp=0x0,mgmt/rwp=0x0");
	set_each(machine, name,
		 kind == SINK_ETF ? "mgmt/devid=0x380,mgmt/rsz=0x2000"
				  : "mgmt/devid=0x1000340,mgmt/rsz=0x0");
	machine_write_bytes(machine, sysfs_path("dev", "%s", name).text, "", 0);
}

/* With the drivers, and root as the user. */
static void add_pmu(const struct machine *machine)
{
	write_each(machine, "sys/bus/amba/drivers",
		   "coresight-etm4x/bind=,coresight-tmc/bind=,coresight-funnel/bind=");
	write_each(machine, "sys/bus/platform/drivers", "coresight-replicator/bind=");
	write_each(
		machine, "proc",
		"self/status=CapEff:\t0000003fffffffff,kcore=,meminfo=CmaTotal:          65536 kB");
	machine_write(machine, "proc/config.gz", "CONFIG_CORESIGHT=y\nCONFIG_PID_IN_CONTEXTIDR=y");
	write_each(machine, CS_ETM_PMU,
		   "type=6,nr_addr_filters=8,format/cycacc=config:12,format/timestamp=config:28");
}

static void add_newer_pmu(const struct machine *machine)
{
	add_pmu(machine);
	write_each(machine, CS_ETM_PMU,
		   "type=9,format/branch_broadcast=config:8,format/configid=config2:32-63,"
		   "format/contextid=config:14,format/contextid1=config:14,"
		   "format/contextid2=config:15,format/preset=config:0-3,"
		   "format/retstack=config:29,format/sinkid=config2:0-31");
	machine_write(machine, CS_ETM_PMU "/events/autofdo", "configid=0xa7c3dddd");
	write_each(machine, STROBING_PARAMETERS, "window/value=0x1388,period/value=0x2710");
}

static void add_hash(const struct machine *machine, const char *sink, uint32_t hash)
{
	machine_write(machine, sysfs_path(CS_ETM_PMU, "sinks/%s", sink).text, "%#x", hash);
}

static void connect(const struct machine *machine, const char *from, const char *to, int port)
{
	machine_link(machine, sysfs_path(CORESIGHT_DEVICES, "%s/connections/out:0", from).text,
		     sysfs_path(CORESIGHT_DEVICES, "%s", to).text);
	machine_link(machine, sysfs_path(CORESIGHT_DEVICES, "%s/connections/in:%d", to, port).text,
		     sysfs_path(CORESIGHT_DEVICES, "%s", from).text);
}

/* L4T's graph. An output names the handle of an input; an input names nothing useful. */
static const struct l4t_endpoint {
	const char *node;
	uint32_t port, handle, remote;
} l4t_endpoints[] = {
	{ "funnel_bccplex@9010000/ports/port@0/endpoint", 0, .remote = 2 },
	{ "funnel_bccplex@9010000/ports/port@1/endpoint", 0, .handle = 20 },
	{ "funnel_bccplex@9010000/ports/port@2/endpoint", 1, .handle = 1 },
	{ "ptm_bpmp@8a1c000/port/endpoint", 0, .remote = 3 },
	{ "funnel_minor@8820000/ports/port@0/endpoint", 0, .remote = 4 },
	{ "funnel_minor@8820000/ports/port@1/endpoint", 2, .handle = 3 },
	{ "stm@8070000/port/endpoint", 0, .remote = 5 },
	{ "funnel_major@8010000/ports/port@0/endpoint", 0, .remote = 6 },
	{ "funnel_major@8010000/ports/port@1/endpoint", 0, .handle = 2 },
	{ "funnel_major@8010000/ports/port@2/endpoint", 1, .handle = 21 },
	{ "funnel_major@8010000/ports/port@3/endpoint", 2, .handle = 4 },
	{ "funnel_major@8010000/ports/port@4/endpoint", 3, .handle = 5 },
	{ "etf@8030000/ports/port@0/endpoint", 0, .handle = 6 },
	{ "etf@8030000/ports/port@1/endpoint", 0, .remote = 7 },
	{ "replicator@0x8040000/ports/port@0/endpoint", 0, .remote = 8 },
	{ "replicator@0x8040000/ports/port@1/endpoint", 1, .remote = 9 },
	{ "replicator@0x8040000/ports/port@2/endpoint", 0, .handle = 7 },
	{ "etr@8050000/port/endpoint", 0, .handle = 8 },
	{ "tpiu@8060000/port/enpoint@0", 0, .handle = 9 },
};

static void add_l4t_endpoint(const struct machine *machine, const struct l4t_endpoint *endpoint)
{
	if (endpoint->remote) {
		put_cell(machine, endpoint->node, "remote-endpoint", endpoint->remote);
	} else {
		put_cell(machine, endpoint->node, "linux,phandle", endpoint->handle);
		put_string(machine, endpoint->node, "slave-mode", "");
	}
	if (strstr(endpoint->node, "/ports/"))
		put_cell(machine, endpoint->node, "../reg", endpoint->port);
}

struct machine machine_l4t_tx2(void)
{
	struct machine machine = tx2_cores("arm,cortex-a57-64bit", "nvidia,denver");

	machine_write(&machine, "proc/sys/kernel/perf_event_paranoid", "3");
	add_pmu(&machine);
	for (int i = 0; i < 4; i++) {
		int address = 0x9840000 + i * 0x100000;
		char name[32], node[32], remote[32];

		snprintf(name, sizeof name, "%x.ptm", address);
		snprintf(node, sizeof node, "ptm@%x", address);
		snprintf(remote, sizeof remote, "remote-endpoint%d", i);
		add_etm(&machine, name, node, a57_cpus[i]);
		struct sysfs_path output = sysfs_path(node, "port/endpoint");

		put_cell(&machine, output.text, "remote-endpoint", 1);
		put_cell(&machine, output.text, "phandle", 30 + i);
		put_cell(&machine, "funnel_bccplex@9010000/ports/port@2/endpoint", remote, 30 + i);
	}
	add_device(&machine, "9010000.funnel_bccplex", "link", "funnel_bccplex@9010000", "funnel");
	add_device(&machine, "8820000.funnel_minor", "link", "funnel_minor@8820000", "funnel");
	add_device(&machine, "8010000.funnel_major", "link", "funnel_major@8010000", "funnel");
	add_device(&machine, "8040000.replicator", "link", "replicator@0x8040000", "replicator");
	add_device(&machine, "8060000.tpiu", "sink", "tpiu@8060000", "tpiu");
	add_tmc(&machine, "8030000.etf", "etf@8030000", SINK_ETF);
	add_tmc(&machine, "8050000.etr", "etr@8050000", SINK_ETR);
	/* These two bind no driver. */
	add_node(&machine, "ptm_bpmp@8a1c000", "etm3x");
	add_node(&machine, "stm@8070000", "stm");
	for (size_t i = 0; i < COUNT_OF(l4t_endpoints); i++)
		add_l4t_endpoint(&machine, &l4t_endpoints[i]);
	return machine;
}

static void add_connected_etm(const struct machine *machine, int cpu, const char *funnel, int port)
{
	char name[32], node[32];

	snprintf(name, sizeof name, "etm%d", cpu);
	snprintf(node, sizeof node, "etm@%x", 0x9840000 + cpu * 0x100000);
	add_newer_etm(machine, name, node, cpu);
	connect(machine, name, funnel, port);
}

struct machine machine_mainline_tx2(void)
{
	struct machine machine = tx2_cores("arm,cortex-a57", "nvidia,tegra186-denver");

	add_newer_pmu(&machine);
	add_device(&machine, "funnel0", "link", "funnel@9010000", "dynamic-funnel");
	add_device(&machine, "funnel1", "link", "funnel@8010000", "dynamic-funnel");
	add_device(&machine, "replicator0", "link", "replicator", "static-replicator");
	add_tmc(&machine, "tmc_etf0", "etf@8030000", SINK_ETF);
	add_tmc(&machine, "tmc_etr0", "etr@8050000", SINK_ETR);
	set_each(&machine, "tmc_etr0", "buffer_size=0x100000,mgmt/dba=0x0,mgmt/authstatus=0xf");
	add_hash(&machine, "tmc_etf0", 0x97979549);
	add_hash(&machine, "tmc_etr0", 0xa6509eae);
	for (int i = 0; i < 4; i++)
		add_connected_etm(&machine, a57_cpus[i], "funnel0", i);
	connect(&machine, "funnel0", "funnel1", 0);
	connect(&machine, "funnel1", "tmc_etf0", 0);
	connect(&machine, "tmc_etf0", "replicator0", 0);
	connect(&machine, "replicator0", "tmc_etr0", 0);
	return machine;
}

struct machine machine_two_clusters(void)
{
	struct machine machine = machine_plain(4);

	add_newer_pmu(&machine);
	add_device(&machine, "funnel0", "link", "funnel@1000", "dynamic-funnel");
	add_device(&machine, "funnel1", "link", "funnel@2000", "dynamic-funnel");
	add_tmc(&machine, "tmc_etf0", "etf@3000", SINK_ETF);
	add_tmc(&machine, "tmc_etf1", "etf@4000", SINK_ETF);
	add_hash(&machine, "tmc_etf0", 0x97979549);
	add_hash(&machine, "tmc_etf1", 0x1234abcd);
	connect(&machine, "funnel0", "tmc_etf0", 0);
	connect(&machine, "funnel1", "tmc_etf1", 0);
	for (int cpu = 0; cpu < 4; cpu++) {
		add_core(&machine, cpu, MIDR_A57, sysfs_path("cpus", "cpu@%d", cpu).text,
			 "arm,cortex-a57");
		add_connected_etm(&machine, cpu, cpu < 2 ? "funnel0" : "funnel1", cpu % 2);
	}
	return machine;
}

struct machine machine_ete_server(void)
{
	struct machine machine = machine_plain(128);

	add_newer_pmu(&machine);
	/* Its kernel runs at EL2. */
	write_each(&machine, CS_ETM_PMU, "format/contextid=config:15");
	for (int cpu = 0; cpu < 128; cpu++) {
		char ete[32], trbe[32];

		snprintf(ete, sizeof ete, "ete%d", cpu);
		snprintf(trbe, sizeof trbe, "trbe%d", cpu);
		add_core(&machine, cpu, MIDR_NEOVERSE_N2, NULL, NULL);
		add_newer_etm(&machine, ete, NULL, cpu);
		set_each(&machine, ete,
			 "mgmt/trcdevarch=0x47705a13,trcidr/trcidr0=0x28000aa1,"
			 "trcidr/trcidr1=0x4100fff0,trcidr/trcidr2=0xc0001088,ts_source=1");
		add_device(&machine, trbe, "sink", NULL, NULL);
		set_each(&machine, trbe, "align=40,flag=1");
		add_hash(&machine, trbe, 0x7be00000 + cpu);
	}
	return machine;
}
