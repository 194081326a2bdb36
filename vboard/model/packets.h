/* Encodes ETMv4 trace elements as packets, compressed as hardware does it. */
#pragma once

#include "common/base.h"

#define ADDRESS_HISTORY 3
#define FIFO_SIZE 256
#define CYCLE_COUNTER_MAX 0xfff /* a larger count is sent as "unknown" */

enum exception_type {
	EXCEPTION_CALL = 0x02,
	EXCEPTION_TRAP = 0x03,
	EXCEPTION_SYSTEM_ERROR = 0x04,
	EXCEPTION_INSTRUCTION_DEBUG = 0x06,
	EXCEPTION_ALIGNMENT = 0x0a,
	EXCEPTION_INSTRUCTION_FAULT = 0x0b,
	EXCEPTION_DATA_FAULT = 0x0c,
	EXCEPTION_IRQ = 0x0e,
	EXCEPTION_FIQ = 0x0f,
};

struct context {
	unsigned level; /* 0 for user space, 1 or 2 for the kernel */
	uint32_t id;    /* CONTEXTIDR_EL1 */
	uint32_t id_el2;
};

struct packets {
	void (*send)(void *bus, const uint8_t *bytes, size_t size);
	void *bus;
	bool with_context_ids, with_vmids;
	bool vmid_is_id_el2;      /* else it is 0, as no guest runs */
	unsigned cycle_threshold; /* 0 unless cycles are counted */

	uint64_t atoms; /* not encoded yet; the oldest is bit 0, and 1 is "taken" */
	unsigned atom_count;
	uint64_t addresses[ADDRESS_HISTORY]; /* the newest first */
	uint64_t timestamp;                  /* the last one, or UNKNOWN_TIME after a sync */
	uint64_t bytes;
	unsigned bytes_since_sync, fifo_used;
	uint8_t fifo[FIFO_SIZE];
};

/* An alignment sync and Trace Info. An address with context must come before the next atom. */
void packets_sync(struct packets *packets);
void packets_overflow(struct packets *packets);
void packets_trace_on(struct packets *packets);
void packets_atom(struct packets *packets, bool taken);
void packets_address(struct packets *packets, uint64_t address);
void packets_address_and_context(struct packets *packets, uint64_t address, struct context context);
void packets_exception(struct packets *packets, enum exception_type type, uint64_t return_address);
void packets_exception_return(struct packets *packets);
void packets_timestamp(struct packets *packets, uint64_t time, uint64_t cycles);
/* `cycles` is at least the threshold. */
void packets_cycle_count(struct packets *packets, uint64_t cycles);

/* Sends everything that is held back. */
void packets_flush(struct packets *packets);
