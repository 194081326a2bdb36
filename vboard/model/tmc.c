/* Keeps the TMC's circular buffer, and the registers through which a driver reads it. */
#include "vboard/model/tmc.h"

#include <string.h>

enum {
	CTL_CAPTURE = 1 << 0,
	STS_FULL = 1 << 0,
	STS_READY = 1 << 2,
	MODE_CIRCULAR_BUFFER = 0,
	AUTH_NON_SECURE_DEBUG = 0x33,
	AXICTL_SCATTER_GATHER = 1 << 7,
	DEVID_NO_SCATTER_GATHER = 1 << 24,

	/* An entry of the scatter-gather table has a page's number, and what that page is for. */
	ETR_PAGE_SIZE = 0x1000,
	ENTRY_PAGE_SHIFT = 4,
	ENTRY_KIND_MASK = 3,
	ENTRY_MORE_TABLE = 3,
};

#define RRD_EMPTY 0xffffffffU

/* What the read and write pointers show for a place in the buffer. */
static uint32_t pointer_to(const struct tmc *tmc, uint32_t offset)
{
	return tmc->pages ? tmc->pages[offset / ETR_PAGE_SIZE] + offset % ETR_PAGE_SIZE : offset;
}

/* NULL if an ETR's buffer lies outside RAM. */
static uint8_t *bytes_at(const struct tmc *tmc, uint32_t offset)
{
	return tmc->ram ? ram_at(tmc->ram, pointer_to(tmc, offset), FRAME_SIZE)
			: tmc->memory + offset;
}

/* A load cannot be intercepted, so the word that it is to return is put in place before it. */
static void stage_read(struct tmc *tmc)
{
	uint32_t word = RRD_EMPTY;

	if (tmc->unread)
		memcpy(&word, bytes_at(tmc, tmc->read_offset), sizeof word);
	REG(tmc->window, TMC_RRD) = word;
	REG(tmc->window, TMC_RRP) = pointer_to(tmc, tmc->read_offset);
}

static void store_frame(void *sink, const uint8_t frame[FRAME_SIZE])
{
	struct tmc *tmc = sink;

	if (!tmc->size)
		return;
	memcpy(bytes_at(tmc, tmc->write_offset), frame, FRAME_SIZE);
	tmc->write_offset += FRAME_SIZE;
	if (tmc->write_offset == tmc->size) {
		tmc->write_offset = 0;
		REG(tmc->window, TMC_STS) |= STS_FULL;
	}
	tmc->unread = MIN(tmc->unread + FRAME_SIZE, tmc->size);
	if (tmc->unread == tmc->size)
		tmc->read_offset = tmc->write_offset;
	REG(tmc->window, TMC_RWP) = pointer_to(tmc, tmc->write_offset);
}

/* The page that the table's next entry names; `*table` moves past it. 0 if it is not in RAM. */
static uint64_t next_listed_page(const struct ram *ram, uint64_t *table)
{
	for (const uint32_t *entry; (entry = ram_at(ram, *table, sizeof *entry));) {
		uint64_t page = (uint64_t)(*entry >> ENTRY_PAGE_SHIFT) * ETR_PAGE_SIZE;

		if ((*entry & ENTRY_KIND_MASK) != ENTRY_MORE_TABLE) {
			*table += sizeof *entry;
			return page;
		}
		*table = page;
	}
	return 0;
}

/* An ETR whose buffer is not all in RAM gets the size 0, and stores nothing. */
static void find_pages(struct tmc *tmc)
{
	uint64_t base = REG64(tmc->window, TMC_DBALO);
	bool scattered = REG(tmc->window, TMC_AXICTL) & AXICTL_SCATTER_GATHER;

	tmc->size = REG(tmc->window, TMC_RSZ) * 4 / FRAME_SIZE * FRAME_SIZE;
	free(tmc->pages);
	tmc->pages = calloc(tmc->size / ETR_PAGE_SIZE + 1, sizeof *tmc->pages);
	if (!tmc->pages)
		abort();
	for (uint32_t offset = 0; offset < tmc->size; offset += ETR_PAGE_SIZE) {
		uint64_t page = scattered ? next_listed_page(tmc->ram, &base) : base + offset;

		tmc->pages[offset / ETR_PAGE_SIZE] = page;
		if (!ram_at(tmc->ram, page, ETR_PAGE_SIZE))
			tmc->size = 0;
	}
}

static void start(struct tmc *tmc)
{
	if (tmc->ram)
		find_pages(tmc);
	tmc->write_offset = tmc->read_offset = tmc->unread = 0;
	tmc->formatter =
		(struct formatter){ .store = store_frame, .sink = tmc, .trace_id = UNKNOWN_ID };
	tmc->running = true;
	REG(tmc->window, TMC_STS) = 0;
	REG(tmc->window, TMC_RWP) = pointer_to(tmc, 0);
}

static void stop(struct tmc *tmc)
{
	tmc->running = false;
	REG(tmc->window, TMC_STS) |= STS_READY;
}

static void flush(struct tmc *tmc, uint32_t control)
{
	if (tmc->running)
		formatter_flush(&tmc->formatter);
	if (control & TMC_FFCR_STOP_ON_FLUSH)
		stop(tmc);
	REG(tmc->window, TMC_FFCR) = control & ~TMC_FFCR_FLUSH;
}

static void seek(struct tmc *tmc, uint32_t pointer)
{
	uint32_t offset = 0;

	while (offset < tmc->size && pointer - pointer_to(tmc, offset) >= ETR_PAGE_SIZE)
		offset += ETR_PAGE_SIZE;
	tmc->read_offset = offset < tmc->size
				   ? (offset + pointer - pointer_to(tmc, offset)) % tmc->size & ~3U
				   : 0;
	tmc->unread = (tmc->write_offset + tmc->size - tmc->read_offset) % tmc->size;
	if (!tmc->unread && (REG(tmc->window, TMC_STS) & STS_FULL))
		tmc->unread = tmc->size;
}

static void write_register(struct tmc *tmc, unsigned offset, uint32_t value)
{
	if (offset == TMC_CTL && (value & CTL_CAPTURE))
		start(tmc);
	else if (offset == TMC_CTL)
		stop(tmc);
	else if (offset == TMC_FFCR && (value & TMC_FFCR_FLUSH))
		flush(tmc, value);
	else if (offset == TMC_RRP && tmc->size)
		seek(tmc, value);
}

void tmc_accessed(struct tmc *tmc, unsigned offset, bool written)
{
	if (written) {
		write_register(tmc, offset, REG(tmc->window, offset));
	} else if (offset == TMC_RRD && tmc->unread) {
		tmc->read_offset = (tmc->read_offset + 4) % tmc->size;
		tmc->unread -= 4;
	}
	stage_read(tmc);
}

bool tmc_receive(struct tmc *tmc, int trace_id, const uint8_t *bytes, size_t size)
{
	if (!tmc->running)
		return false;
	if (REG(tmc->window, TMC_MODE) != MODE_CIRCULAR_BUFFER)
		return true;
	formatter_write(&tmc->formatter, trace_id, bytes, size);
	stage_read(tmc);
	return false;
}

bool tmc_init_etf(struct tmc *tmc, uint8_t *window, uint32_t size)
{
	*tmc = (struct tmc){ .window = window, .size = size, .memory = calloc(size, 1) };
	REG(window, TMC_RSZ) = size / 4;
	stop(tmc);
	stage_read(tmc);
	return tmc->memory;
}

void tmc_init_etr(struct tmc *tmc, uint8_t *window, const struct ram *ram, bool can_scatter)
{
	*tmc = (struct tmc){ .window = window, .ram = ram };
	REG(window, DEVID) |= can_scatter ? 0 : DEVID_NO_SCATTER_GATHER;
	REG(window, AUTHSTATUS) = AUTH_NON_SECURE_DEBUG;
	stop(tmc);
	stage_read(tmc);
}
