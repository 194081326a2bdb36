/* Decides which trace elements an ETMv4 without speculation generates, and when. */
#include "vboard/model/etm.h"

#include <time.h>

#include "vboard/model/etm_registers.h"

#define DEVARCH_ETMV4 0x47704a13
#define IDR1_ETMV4_2 0x4100f420
#define IDR2_WITH_32_BIT_VMID_OPTION 0x20001088
#define AUTH_NON_INVASIVE_DEBUG 0xcc
#define NS_PER_TICK 32
#define MIN_CYCLE_THRESHOLD 4
#define FIFO_CAPACITY 128
#define PER_MILLE 1000

/* QEMU derives the guest's counter from this clock too, with another rate and offset. */
static uint64_t timestamp_counter(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (now.tv_sec * NS_PER_SECOND + now.tv_nsec) / NS_PER_TICK;
}

static void trace_timestamp(struct etm *etm)
{
	if (etm->config & CONFIGR_TIMESTAMPS)
		packets_timestamp(&etm->packets, timestamp_counter(),
				  etm->cycles - etm->counted_at);
	etm->stamped_at = etm->cycles;
	etm->owes_timestamp = false;
}

static void trace_cycles(struct etm *etm)
{
	unsigned threshold = etm->packets.cycle_threshold;

	if (likely(!threshold) || etm->cycles - etm->counted_at < threshold)
		return;
	packets_cycle_count(&etm->packets, etm->cycles - etm->counted_at);
	etm->counted_at = etm->cycles;
}

static void push_return(struct etm *etm, uint64_t address)
{
	etm->returns[etm->return_top] = address;
	etm->return_top = (etm->return_top + 1) % RETURN_STACK_DEPTH;
	etm->return_count = MIN(etm->return_count + 1, RETURN_STACK_DEPTH);
}

static bool pop_return(struct etm *etm, uint64_t address)
{
	unsigned newest = (etm->return_top + RETURN_STACK_DEPTH - 1) % RETURN_STACK_DEPTH;

	if (!etm->may_be_return || !etm->return_count || etm->returns[newest] != address)
		return false;
	etm->return_top = newest;
	etm->return_count--;
	return true;
}

static void trace_sync(struct etm *etm)
{
	packets_sync(&etm->packets);
	etm->owes_context = true;
	etm->return_count = 0;
}

static bool context_changed(const struct etm *etm, struct context context)
{
	return context.level != etm->context.level ||
	       (etm->packets.with_context_ids && context.id != etm->context.id) ||
	       (etm->packets.vmid_is_id_el2 && context.id_el2 != etm->context.id_el2);
}

/* Tells a decoder whatever it lacks to go on at `address`. */
static void begin_range(struct etm *etm, uint64_t address, struct context context)
{
	if (unlikely(etm->sync_period && etm->packets.bytes_since_sync >= etm->sync_period)) {
		if (etm->tracing && etm->owes_address)
			packets_address(&etm->packets, address);
		trace_sync(etm);
	}
	if (!etm->tracing) {
		packets_trace_on(&etm->packets);
		etm->owes_context = true;
		etm->return_count = 0;
		etm->counted_at = etm->cycles - (CYCLE_COUNTER_MAX + 1); /* the first is unknown */
	}
	if (etm->owes_context || context_changed(etm, context)) {
		packets_address_and_context(&etm->packets, address, context);
		etm->context = context;
		etm->owes_timestamp = true;
	} else if (etm->owes_address && !pop_return(etm, address)) {
		packets_address(&etm->packets, address);
	}
	if (etm->owes_timestamp ||
	    (etm->timestamp_period && etm->cycles - etm->stamped_at >= etm->timestamp_period))
		trace_timestamp(etm);
	etm->tracing = true;
	etm->at_boundary = etm->owes_address = etm->may_be_return = etm->owes_context = false;
}

/* Execution goes on, untraced, at `address`. */
static void leave_view(struct etm *etm, uint64_t address, struct context context)
{
	if (!etm->tracing)
		return;
	if (etm->owes_address && context.level == etm->context.level)
		packets_address(&etm->packets, address);
	etm_discontinuity(etm);
}

/* An A57 cannot be stalled, so its ETM drops all trace until the FIFO is empty again. */
static bool overflows(struct etm *etm)
{
	struct fifo *fifo = &etm->fifo;
	uint64_t drained = (etm->cycles - fifo->cycles) * fifo->bandwidth;

	fifo->level += (etm->packets.bytes - fifo->bytes) * PER_MILLE;
	fifo->level -= MIN(fifo->level, drained);
	fifo->bytes = etm->packets.bytes;
	fifo->cycles = etm->cycles;
	if (!fifo->overflowed && fifo->level > (uint64_t)FIFO_CAPACITY * PER_MILLE) {
		fifo->overflowed = true;
		packets_overflow(&etm->packets);
		etm_discontinuity(etm);
	} else if (fifo->overflowed && !fifo->level) {
		fifo->overflowed = false;
		trace_sync(etm);
	}
	return fifo->overflowed;
}

static bool is_strobed_off(struct etm *etm)
{
	struct strobe *strobe = &etm->strobe;

	if (likely(strobe->counter == UNKNOWN_ID) || !etm->timestamp_period)
		return false;
	for (; etm->cycles - strobe->lap_start >= etm->timestamp_period;
	     strobe->lap_start += etm->timestamp_period)
		strobe->laps = strobe->laps ? strobe->laps - 1 : strobe->reload;
	return strobe->laps;
}

/* Trace can start at any instruction, but a decoder only learns of its end at a boundary. */
static void enter(struct etm *etm, uint64_t start, uint64_t end, struct context context)
{
	if (etm->tracing && !etm->at_boundary)
		return;
	if (unlikely(etm->fifo.bandwidth) && overflows(etm))
		return;
	uint64_t first = is_strobed_off(etm) ? end : view_first(&etm->view, start, end, context);

	if (first != start)
		leave_view(etm, start, context);
	if (first != end)
		begin_range(etm, first, context);
}

void etm_executed(struct etm *etm, uint64_t start, uint64_t end, struct context context)
{
	if (start == end)
		return;
	enter(etm, start, end, context);
	view_pass(&etm->view, start, end, context);
	etm->cycles += (end - start) / 4;
}

void etm_branched(struct etm *etm, const struct instruction *instruction, bool taken)
{
	if (!etm->tracing)
		return;
	bool broadcast = (etm->config & CONFIGR_BRANCH_BROADCAST) &&
			 view_broadcasts(&etm->view, instruction->address, etm->context);

	packets_atom(&etm->packets, taken);
	trace_cycles(etm);
	if (instruction->kind == A64_ERET) {
		packets_exception_return(&etm->packets);
		etm->owes_timestamp = true;
	}
	if (instruction->links && (etm->config & CONFIGR_RETURN_STACK))
		push_return(etm, instruction->address + 4);
	etm->at_boundary = true;
	etm->owes_address = instruction->kind >= A64_INDIRECT || (taken && broadcast);
	etm->may_be_return = instruction->kind == A64_INDIRECT && !instruction->links && !broadcast;
}

void etm_exception(struct etm *etm, enum exception_type type, uint64_t address,
		   struct context context)
{
	enter(etm, address, address + 4, context);
	if (!etm->tracing)
		return;
	packets_exception(&etm->packets, type, address);
	trace_cycles(etm);
	trace_timestamp(etm);
	etm->at_boundary = etm->owes_address = true;
}

void etm_discontinuity(struct etm *etm)
{
	packets_flush(&etm->packets);
	etm->tracing = false;
}

/* The only event modelled is that a counter is at zero. UNKNOWN_ID for any other. */
static int counter_of(const uint8_t *window, unsigned event_register)
{
	unsigned selector = REG(window, event_register) & 0x1f;
	uint32_t resource = REG(window, TRCRSCTLR0 + 4 * selector);
	unsigned counters = resource & 0xf;

	if (selector < 2 || (resource >> RSCTLR_GROUP_SHIFT & 0xf) != RSCTLR_GROUP_COUNTERS ||
	    !counters)
		return UNKNOWN_ID;
	return __builtin_ctz(counters);
}

static void load_counters(struct etm *etm)
{
	const uint8_t *window = etm->window;
	int pacer = counter_of(window, TRCTSCTLR), gate = counter_of(window, TRCVICTLR);

	etm->timestamp_period = pacer == UNKNOWN_ID ? 0 : REG(window, TRCCNTRLDVR0 + 4 * pacer);
	etm->strobe = (struct strobe){ .counter = gate, .lap_start = etm->cycles };
	if (gate == UNKNOWN_ID)
		return;
	etm->strobe.laps = REG(window, TRCCNTVR0 + 4 * gate);
	etm->strobe.reload = REG(window, TRCCNTRLDVR0 + 4 * gate);
}

static void enable(struct etm *etm)
{
	const uint8_t *window = etm->window;
	unsigned sync_bits = REG(window, TRCSYNCPR) & 0x1f;

	etm->config = REG(window, TRCCONFIGR);
	etm->trace_id = REG(window, TRCTRACEIDR) & 0x7f;
	etm->sync_period = sync_bits ? 1U << sync_bits : 0;
	load_counters(etm);
	etm->packets.with_context_ids = etm->config & CONFIGR_CONTEXT_IDS;
	etm->packets.with_vmids = etm->has_el2 && (etm->config & CONFIGR_VMIDS);
	etm->packets.vmid_is_id_el2 =
		etm->packets.with_vmids && (etm->config & CONFIGR_VMID_IS_ID_EL2);
	etm->packets.cycle_threshold =
		etm->config & CONFIGR_CYCLE_COUNTS
			? MAX(REG(window, TRCCCCTLR) & 0xfff, MIN_CYCLE_THRESHOLD)
			: 0;
	view_load(&etm->view, window);
	etm->enabled = true;
	trace_sync(etm);
	REG(etm->window, TRCSTATR) = 0;
}

static void disable(struct etm *etm)
{
	if (etm->enabled) {
		uint32_t control = REG(etm->window, TRCVICTLR) & ~VICTLR_STARTED;

		if (etm->strobe.counter != UNKNOWN_ID)
			REG(etm->window, TRCCNTVR0 + 4 * etm->strobe.counter) = etm->strobe.laps;
		trace_timestamp(etm);
		etm_discontinuity(etm);
		REG(etm->window, TRCVICTLR) = control | (etm->view.started ? VICTLR_STARTED : 0);
	}
	etm->enabled = false;
	REG(etm->window, TRCSTATR) = STATR_IDLE_AND_STABLE;
}

void etm_written(struct etm *etm, unsigned offset)
{
	uint32_t value = REG(etm->window, offset);

	if (offset == TRCOSLAR)
		REG(etm->window, TRCOSLSR) = OSLSR_IMPLEMENTED | (value & 1 ? OSLSR_LOCKED : 0);
	else if (offset == TRCPRGCTLR && !(value & PRGCTLR_ENABLE))
		disable(etm);
	else if (offset == TRCPRGCTLR && !etm->enabled)
		enable(etm);
}

void etm_power_down(struct etm *etm)
{
	disable(etm);
	REG(etm->window, TRCPRGCTLR) = 0;
}

void etm_init(struct etm *etm, uint8_t *window, bool has_el2)
{
	/* TRCIDR0 to 2 were read from a Juno's Cortex-A57; 3 to 5 are plausible. */
	static const uint32_t id_registers[] = { 0x28000ea1, 0x4100f402, 0x00000488,
						 0x017b0004, 0x11170004, 0x28c7081e };

	*etm = (struct etm){ .window = window, .has_el2 = has_el2 };
	for (size_t i = 0; i < COUNT_OF(id_registers); i++)
		REG(window, TRCIDR0 + 4 * i) = id_registers[i];
	if (has_el2) {
		REG(window, TRCIDR0 + 4) = IDR1_ETMV4_2;
		REG(window, TRCIDR0 + 8) = IDR2_WITH_32_BIT_VMID_OPTION;
	}
	REG(window, DEVARCH) = DEVARCH_ETMV4;
	REG(window, AUTHSTATUS) = AUTH_NON_INVASIVE_DEBUG;
	REG(window, TRCOSLSR) = OSLSR_IMPLEMENTED | OSLSR_LOCKED;
	REG(window, TRCPDSR) = PDSR_POWERED;
	REG(window, TRCSTATR) = STATR_IDLE_AND_STABLE;
}
