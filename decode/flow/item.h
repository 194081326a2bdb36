/* What the flow is made of: batches of executed ranges, and the events between them. */
#pragma once

#include "decode/flow/stretch.h"
#include "decode/image/code.h"
#include "decode/isa/branches.h"

enum isa {
	ISA_A64,
	ISA_A32,
	ISA_T32,
	ISA_OTHER,
};

/*
 * Instructions that run one after the other. A block is made once, and shared by every process that
 * maps its region, so consumers keep what they learn of it in tables by its index. Blocks may
 * overlap and may cross from one function into the next. Indexes are dense, but differ from run to
 * run: no output may depend on them.
 */
struct block {
	uint32_t offset, region; /* the region's index */
	uint32_t size; /* in bytes; it ends past its region only if it ran on into the next */
	uint32_t insns;
	uint8_t isa;       /* enum isa */
	uint8_t ending;    /* enum ending */
	uint8_t last_size; /* of the last instruction */
	bool conditional;  /* the last instruction is a conditional branch */
};

/* One execution of a block. */
struct range {
	uint32_t exit;    /* the block's index times two, plus one if its branch was taken */
	uint32_t mapping; /* its index */
};

static inline uint32_t range_block(struct range range)
{
	return range.exit >> 1;
}

/* Never true of ENDING_NONE. */
static inline bool range_taken(struct range range)
{
	return range.exit & 1;
}

enum gap_reason {
	GAP_WRAPPED,
	GAP_OVERFLOW,
	GAP_LOST,
	GAP_UNTRACEABLE_CPU,
	GAP_NO_IMAGE,
	GAP_WRONG_IMAGE,
	GAP_DAMAGED,
	GAP_SKIPPED, /* between two windows: it breaks the flow, but the account does not count it
		      */
	GAP_REASON_COUNT,
};

const char *gap_reason_name(enum gap_reason reason); /* "untraceable-cpu" */

#define UNKNOWN_ADDRESS UINT64_MAX

struct gap {
	enum gap_reason reason;
	const char *cause, *fix; /* for people; they live until flow_close(). `fix` may be NULL */
	uint64_t address;        /* where the flow was lost, or UNKNOWN_ADDRESS */
	uint64_t bytes;          /* of trace, if known; else 0 */
	uint64_t duration;       /* in nanoseconds, or UNKNOWN_TIME */
};

/* The types of ETMv4 and ETE on A and R cores. Others' exceptions get the nearest. */
enum exception_type {
	EXCEPTION_RESET = 0x0,
	EXCEPTION_DEBUG_HALT = 0x1,
	EXCEPTION_CALL = 0x2, /* SVC, HVC, SMC */
	EXCEPTION_TRAP = 0x3,
	EXCEPTION_SYSTEM_ERROR = 0x4,
	EXCEPTION_INSTRUCTION_DEBUG = 0x6,
	EXCEPTION_DATA_DEBUG = 0x7,
	EXCEPTION_ALIGNMENT = 0xa,
	EXCEPTION_INSTRUCTION_FAULT = 0xb,
	EXCEPTION_DATA_FAULT = 0xc,
	EXCEPTION_IRQ = 0xe,
	EXCEPTION_FIQ = 0xf,
	EXCEPTION_OTHER = 0x10, /* one with no name: see `number` */
};

struct exception {
	enum exception_type type;
	uint32_t number;  /* as traced */
	const char *name; /* "call", "irq", "data-fault", "systick" */
	/* Where it returns to: the instruction that faulted, or the one after SVC. */
	uint64_t address;
	uint64_t target; /* its handler. Either may be UNKNOWN_ADDRESS */
};

/* The state of the core. What the trace does not tell is UNKNOWN_ID. */
struct context {
	int64_t context_id, vmid;
	int exception_level;
	bool secure, is_64bit;
};

/* One STM or ITM message or marker. */
struct software {
	int master, channel; /* or UNKNOWN_ID */
	uint8_t bits;        /* of `value`; 0 for a marker alone */
	bool marked;
	uint64_t value;
};

enum item_kind {
	ITEM_RANGES,
	ITEM_GAP,
	ITEM_EXCEPTION,
	ITEM_EXCEPTION_RETURN,
	ITEM_TRACE_ON, /* tracing resumes, after code that was left out on purpose or a gap */
	ITEM_CONTEXT,  /* only when it changes */
	ITEM_ADDRESS,  /* inside a gap for want of code: execution was at `address` */
	ITEM_CYCLES,   /* `cycles` passed since the last such item */
	ITEM_SOFTWARE,
};

struct item {
	enum item_kind kind;
	int source, trace_id, cpu; /* each may be UNKNOWN_ID */
	/*
	 * Never NULL. What the sideband does not know gets a placeholder with an index of its own,
	 * one for each source and context ID, whose `pid` and `tid` may be UNKNOWN_ID.
	 */
	const struct thread *thread;
	/*
	 * On the flow's clock, or UNKNOWN_TIME. Ranges ran between `time` and `end_time`; for the
	 * others the two are equal.
	 */
	uint64_t time, end_time;
	bool selected;     /* it passes the filters */
	bool has_unlearnt; /* of stretches: each range of a block that was not learnt is one */
	union {
		struct {
			const struct range *items;
			size_t count;   /* at least 1 */
			uint64_t insns; /* in all of them */
			/* The rest is for a consumer that has set a digester. */
			const struct stretch
				*stretches; /* if not NULL, `count` of them replace `items` */
			const void *digest; /* or NULL */
			struct range last;
		} ranges;
		struct gap gap;
		struct exception exception;
		struct context context;
		struct software software;
		uint64_t address, cycles;
	};
};

static inline bool gap_may_be_anyones(const struct item *gap)
{
	return gap->thread->tid == UNKNOWN_ID && gap->thread->pid == UNKNOWN_ID;
}
