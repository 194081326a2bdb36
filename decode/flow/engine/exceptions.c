/* The numbers, from Arm IHI 0064 (ETMv4), IHI 0014 (ETMv3) and IHI 0035 (PTM). */
#include "decode/flow/engine/exceptions.h"

#include "decode/flow/stream/source.h"

#define NAMED_NUMBERS 32
#define M_INTERRUPTS 496
#define TAIL_CHAIN_ADDRESS 0xfffffffe

struct name {
	const char *text;
	enum exception_type type;
};

static const struct name etm4_names[NAMED_NUMBERS] = {
#define SAME(type, text) [type] = { text, type }
	SAME(EXCEPTION_RESET, "reset"),
	SAME(EXCEPTION_DEBUG_HALT, "debug-halt"),
	SAME(EXCEPTION_CALL, "call"),
	SAME(EXCEPTION_TRAP, "trap"),
	SAME(EXCEPTION_SYSTEM_ERROR, "system-error"),
	SAME(EXCEPTION_INSTRUCTION_DEBUG, "instruction-debug"),
	SAME(EXCEPTION_DATA_DEBUG, "data-debug"),
	SAME(EXCEPTION_ALIGNMENT, "alignment"),
	SAME(EXCEPTION_INSTRUCTION_FAULT, "instruction-fault"),
	SAME(EXCEPTION_DATA_FAULT, "data-fault"),
	SAME(EXCEPTION_IRQ, "irq"),
	SAME(EXCEPTION_FIQ, "fiq"),
};

static const struct name etm4_m_names[NAMED_NUMBERS] = {
	[0x01] = { "reset", EXCEPTION_RESET },
	[0x02] = { "nmi", EXCEPTION_IRQ },
	[0x03] = { "hardfault", EXCEPTION_TRAP },
	[0x04] = { "memmanage", EXCEPTION_TRAP },
	[0x05] = { "busfault", EXCEPTION_TRAP },
	[0x06] = { "usagefault", EXCEPTION_TRAP },
	[0x07] = { "securefault", EXCEPTION_TRAP },
	[0x0b] = { "svcall", EXCEPTION_CALL },
	[0x0c] = { "debugmonitor", EXCEPTION_INSTRUCTION_DEBUG },
	[0x0e] = { "pendsv", EXCEPTION_IRQ },
	[0x0f] = { "systick", EXCEPTION_IRQ },
	[0x18] = { "debug-halt", EXCEPTION_DEBUG_HALT },
	[0x19] = { "lazy-fp-push", EXCEPTION_TRAP },
	[0x1a] = { "lockup", EXCEPTION_TRAP },
};

/* And PTM's. */
static const struct name etm3_names[NAMED_NUMBERS] = {
	[0x1] = { "debug-halt", EXCEPTION_DEBUG_HALT },
	[0x2] = { "smc", EXCEPTION_CALL },
	[0x3] = { "hyp", EXCEPTION_TRAP },
	[0x4] = { "async-data-abort", EXCEPTION_SYSTEM_ERROR },
	[0x5] = { "thumbee-check", EXCEPTION_TRAP },
	[0x8] = { "reset", EXCEPTION_RESET },
	[0x9] = { "undefined", EXCEPTION_TRAP },
	[0xa] = { "svc", EXCEPTION_CALL },
	[0xb] = { "prefetch-abort", EXCEPTION_INSTRUCTION_FAULT },
	[0xc] = { "data-abort", EXCEPTION_DATA_FAULT },
	[0xd] = { "generic", EXCEPTION_TRAP },
	[0xe] = { "irq", EXCEPTION_IRQ },
	[0xf] = { "fiq", EXCEPTION_FIQ },
};

static const struct name etm3_m_names[NAMED_NUMBERS] = {
	[0x09] = { "usagefault", EXCEPTION_TRAP },
	[0x0a] = { "nmi", EXCEPTION_IRQ },
	[0x0b] = { "svcall", EXCEPTION_CALL },
	[0x0c] = { "debugmonitor", EXCEPTION_INSTRUCTION_DEBUG },
	[0x0d] = { "memmanage", EXCEPTION_TRAP },
	[0x0e] = { "pendsv", EXCEPTION_IRQ },
	[0x0f] = { "systick", EXCEPTION_IRQ },
	[0x11] = { "reset", EXCEPTION_RESET },
	[0x13] = { "hardfault", EXCEPTION_TRAP },
	[0x15] = { "busfault", EXCEPTION_TRAP },
};

#define TEN(p) p "0", p "1", p "2", p "3", p "4", p "5", p "6", p "7", p "8", p "9"
#define NINETY(p)                                                                                  \
	TEN(p "1"), TEN(p "2"), TEN(p "3"), TEN(p "4"), TEN(p "5"), TEN(p "6"), TEN(p "7"),        \
		TEN(p "8"), TEN(p "9")
#define HUNDRED(p) TEN(p "0"), NINETY(p)

static const char interrupt_names[][sizeof "irq499"] = {
	TEN("irq"),      NINETY("irq"),   HUNDRED("irq1"),
	HUNDRED("irq2"), HUNDRED("irq3"), HUNDRED("irq4"),
};

/* Which of an M-profile core's external interrupts it is; M_INTERRUPTS or more if none. */
static uint32_t interrupt_of(const struct source *source, uint32_t number)
{
	if (source_is_etm4(source))
		return number >= 0x10 && number < 0x18 ? number - 0x10
		       : number >= 0x208               ? number - 0x200
						       : M_INTERRUPTS;
	return number >= 1 && number <= 8 ? number % 8
	       : number >= 0x18           ? number - 0x10
					  : M_INTERRUPTS;
}

void exception_name(const struct source *source, struct exception *exception)
{
	static const struct name *const tables[2][2] = { { etm3_names, etm3_m_names },
							 { etm4_names, etm4_m_names } };
	const struct name *names = tables[source_is_etm4(source)][source->profile == PROFILE_M];
	uint32_t number = exception->number, interrupt = interrupt_of(source, number);
	struct name name = { "other", EXCEPTION_OTHER };

	if (number < NAMED_NUMBERS && names[number].text)
		name = names[number];
	else if (source->profile == PROFILE_M && interrupt < M_INTERRUPTS)
		name = (struct name){ interrupt_names[interrupt], EXCEPTION_IRQ };
	exception->name = name.text;
	exception->type = name.type;
}

bool is_tail_chain(const struct source *source, uint64_t address)
{
	return source->profile == PROFILE_M && address == TAIL_CHAIN_ADDRESS;
}

/* A unit sends the target even if it does not trace there. After a Trace On, it did not. */
uint64_t exception_target(struct etm4_parser parser)
{
	struct etm4_packet packet;

	for (;;) {
		switch (etm4_parse(&parser, &packet)) {
		case ETM4_IS_ADDRESS:
			return packet.value;
		case ETM4_IS_EXCEPTION: /* before the handler's first instruction */
			if (!packet.at_target || etm4_parse(&parser, &packet) != ETM4_IS_ADDRESS)
				return UNKNOWN_ADDRESS;
			return packet.value;
		case ETM4_IS_OTHER:
			if (*packet.start < ETM4_CYCLES_2 || *packet.start > ETM4_COMMIT)
				return UNKNOWN_ADDRESS;
			break;
		case ETM4_IS_CONTEXT:
		case ETM4_IS_TIMESTAMP:
		case ETM4_IS_TIMESTAMP_MARKER:
		case ETM4_IS_CYCLES:
		case ETM4_IS_IGNORED:
			break;
		default:
			return UNKNOWN_ADDRESS;
		}
	}
}
