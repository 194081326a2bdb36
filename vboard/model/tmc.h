/* The Trace Memory Controller, as an ETF (with its own RAM) or an ETR (writing to the guest's). */
#pragma once

#include "vboard/model/formatter.h"
#include "vboard/model/window.h"

enum {
	TMC_RSZ = 0x004,
	TMC_STS = 0x00c,
	TMC_RRD = 0x010,
	TMC_RRP = 0x014,
	TMC_RWP = 0x018,
	TMC_CTL = 0x020,
	TMC_MODE = 0x028,
	TMC_AXICTL = 0x110,
	TMC_DBALO = 0x118,
	TMC_FFSR = 0x300,
	TMC_FFCR = 0x304,

	TMC_FFSR_STOPPED = 1 << 1,
	TMC_FFCR_FLUSH = 1 << 6,
	TMC_FFCR_STOP_ON_FLUSH = 1 << 12,
};

struct tmc {
	uint8_t *window;
	const struct ram *ram; /* NULL for an ETF */
	uint8_t *memory;       /* an ETF's */
	uint32_t *pages; /* an ETR's: the physical address of each 4 KiB; all RAM is below 4 GiB */
	uint32_t size;
	uint32_t write_offset, read_offset, unread;
	bool running;
	struct formatter formatter;
};

MUST_CHECK bool tmc_init_etf(struct tmc *tmc, uint8_t *window, uint32_t size);
void tmc_init_etr(struct tmc *tmc, uint8_t *window, const struct ram *ram, bool can_scatter);

/* The guest has just read or written a register. */
void tmc_accessed(struct tmc *tmc, unsigned offset, bool written);

/* Stores the bytes, unless it is stopped or a FIFO. Returns whether they go on downstream. */
bool tmc_receive(struct tmc *tmc, int trace_id, const uint8_t *bytes, size_t size);
