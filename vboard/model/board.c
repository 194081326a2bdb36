/* Builds the components, carries trace along their links, and hands them register accesses. */
#include "vboard/model/board.h"

#include <string.h>

#include "vboard/model/etm_registers.h"

#define FUNNEL_CONTROL 0x000 /* a bit for each open input */
#define FUNNEL_PORTS 8
#define CORESIGHT_COMPONENT_ID 0xb105900dU
#define PIDR4_ARM 4
#define ALL_CLAIM_TAGS 0xf

static const struct identity {
	const char *name;
	uint32_t peripheral_id, type, features;
} identities[] = {
	[DEVICE_ETM] = { "etm", 0x000bb95e, 0x13, 0 },
	[DEVICE_FUNNEL] = { "funnel", 0x000bb908, 0x12, 0x38 },
	[DEVICE_REPLICATOR] = { "replicator", 0, 0, 0 }, /* the kind without registers */
	[DEVICE_ETF] = { "etf", 0x000bb961, 0x32, 0x380 },
	[DEVICE_ETR] = { "etr", 0x000bb961, 0x21, 0x340 },
	[DEVICE_TPIU] = { "tpiu", 0x000bb912, 0x11, 0xa0 },
};

static bool passes_on(const struct link *input, int trace_id, const uint8_t *bytes, size_t size)
{
	struct device *device = input->device;

	switch (device->kind) {
	case DEVICE_FUNNEL:
		return REG(device->window, FUNNEL_CONTROL) >> input->port & 1;
	case DEVICE_ETF:
	case DEVICE_ETR:
		return tmc_receive(&device->tmc, trace_id, bytes, size);
	default:
		return true;
	}
}

static void carry(const struct device *from, int trace_id, const uint8_t *bytes, size_t size)
{
	for (unsigned i = 0; i < from->output_count; i++)
		if (passes_on(&from->outputs[i], trace_id, bytes, size))
			carry(from->outputs[i].device, trace_id, bytes, size);
}

static void send_trace(void *bus, const uint8_t *bytes, size_t size)
{
	struct device *source = bus;

	pthread_mutex_lock(&source->board->bus);
	carry(source, source->etm.trace_id, bytes, size);
	pthread_mutex_unlock(&source->board->bus);
}

static void identify(uint8_t *window, const struct identity *identity)
{
	memset(window, 0, WINDOW_SIZE);
	for (int i = 0; i < 4; i++) {
		REG(window, PIDR0 + 4 * i) = identity->peripheral_id >> 8 * i & 0xff;
		REG(window, CIDR0 + 4 * i) = CORESIGHT_COMPONENT_ID >> 8 * i & 0xff;
	}
	REG(window, PIDR4) = PIDR4_ARM;
	REG(window, DEVTYPE) = identity->type;
	REG(window, DEVID) = identity->features;
	REG(window, CLAIMSET) = ALL_CLAIM_TAGS;
}

static bool attach_etm(struct device *device, unsigned cpu)
{
	if (cpu >= MAX_CPUS)
		return false;
	etm_init(&device->etm, device->window, device->board->kernel.level == 2);
	device->etm.packets.send = send_trace;
	device->etm.packets.bus = device;
	device->board->cpus[cpu].etm = &device->etm;
	return true;
}

static bool reset(struct device *device, unsigned number)
{
	identify(device->window, &identities[device->kind]);
	switch (device->kind) {
	case DEVICE_ETM:
		return attach_etm(device, number);
	case DEVICE_ETF:
		return number && number % FRAME_SIZE == 0 &&
		       tmc_init_etf(&device->tmc, device->window, number);
	case DEVICE_ETR:
		tmc_init_etr(&device->tmc, device->window, &device->board->ram, number);
		return true;
	case DEVICE_TPIU:
		REG(device->window, TMC_FFSR) = TMC_FFSR_STOPPED;
		return true;
	default:
		return true;
	}
}

bool board_add_device(struct board *board, const char *kind, uint64_t address, unsigned number)
{
	uint8_t *window = ram_at(&board->ram, address, WINDOW_SIZE);

	for (size_t i = 0; window && board->device_count < MAX_DEVICES && i < COUNT_OF(identities);
	     i++) {
		if (strcmp(kind, identities[i].name) != 0)
			continue;
		struct device *device = &board->devices[board->device_count++];

		*device = (struct device){
			.board = board, .kind = i, .address = address, .window = window
		};
		return reset(device, number);
	}
	return false;
}

static struct device *device_at(struct board *board, uint64_t address)
{
	for (unsigned i = 0; i < board->device_count; i++)
		if (address - board->devices[i].address < WINDOW_SIZE)
			return &board->devices[i];
	return NULL;
}

bool board_add_link(struct board *board, uint64_t from, uint64_t to, unsigned port)
{
	struct device *source = device_at(board, from), *target = device_at(board, to);

	if (!source || !target || source->output_count == MAX_OUTPUTS || port >= FUNNEL_PORTS)
		return false;
	source->outputs[source->output_count++] = (struct link){ target, port };
	return true;
}

bool board_limit_bandwidth(struct board *board, uint64_t address, unsigned bandwidth)
{
	struct device *device = device_at(board, address);

	if (!device || device->kind != DEVICE_ETM)
		return false;
	device->etm.fifo.bandwidth = bandwidth;
	return true;
}

bool board_watches(unsigned offset)
{
	return (offset >= TRCPRGCTLR && offset <= TMC_CTL) || offset == TRCOSLAR ||
	       offset == TMC_FFCR || offset == CLAIMSET || offset == CLAIMCLR;
}

static void write_claim_tags(struct device *device, unsigned offset)
{
	if (offset == CLAIMSET)
		device->claim_tags |= REG(device->window, offset) & ALL_CLAIM_TAGS;
	else
		device->claim_tags &= ~REG(device->window, offset);
	REG(device->window, CLAIMSET) = ALL_CLAIM_TAGS;
	REG(device->window, CLAIMCLR) = device->claim_tags;
}

void board_accessed(struct board *board, struct cpu *cpu, uint64_t address, bool written)
{
	struct device *device = device_at(board, address);
	unsigned offset = address % WINDOW_SIZE;

	if (!device)
		return;
	if (written && (offset == CLAIMSET || offset == CLAIMCLR)) {
		write_claim_tags(device, offset);
	} else if (device->kind == DEVICE_ETF || device->kind == DEVICE_ETR) {
		pthread_mutex_lock(&board->bus);
		tmc_accessed(&device->tmc, offset, written);
		pthread_mutex_unlock(&board->bus);
	} else if (written && device->kind == DEVICE_TPIU) {
		REG(device->window, TMC_FFCR) &= ~TMC_FFCR_FLUSH;
	} else if (written && cpu->etm == &device->etm) { /* Linux programs it from its own CPU */
		etm_written(cpu->etm, offset);
	}
}
