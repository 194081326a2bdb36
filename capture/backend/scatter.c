/* Walking the table, whose format is in the Trace Memory Controller's manual (DDI 0461). */
#include "capture/backend/scatter.h"

#define ETR_PAGE_SIZE (4 * KIB)
#define ENTRY_PAGE_SHIFT 4
#define ENTRY_KIND_MASK 3
#define ENTRY_LAST 1
#define ENTRY_MORE_TABLE 3

void scatter_table_open(struct scatter_table *table)
{
	error_free(kcore_open(&table->memory));
}

void scatter_table_close(struct scatter_table *table)
{
	kcore_close(&table->memory);
}

void scatter_table_rewind(struct scatter_table *table, uint64_t first)
{
	table->first = table->entry = first;
	table->pages_before = 0;
}

/* Those from the current entry to the end of its page. */
static size_t read_entries(const struct scatter_table *table, uint32_t *entries)
{
	size_t size = ETR_PAGE_SIZE - table->entry % ETR_PAGE_SIZE;
	uint64_t offset;

	if (!kcore_offset_of_physical(&table->memory, table->entry, size, &offset) ||
	    pread(table->memory.fd, entries, size, (off_t)offset) != (ssize_t)size)
		return 0;
	return size / sizeof *entries;
}

static bool search_on(struct scatter_table *table, uint64_t page, uint64_t page_count)
{
	uint32_t entries[ETR_PAGE_SIZE / sizeof(uint32_t)];
	size_t next = 0, count = 0;

	/* A table that the driver has just freed may hold anything, so the steps are counted. */
	for (uint64_t steps = 2 * page_count; steps && table->pages_before < page_count; steps--) {
		if (next == count) {
			next = 0;
			count = read_entries(table, entries);
		}
		if (!count)
			return false;
		uint32_t entry = entries[next++];

		if ((entry & ENTRY_KIND_MASK) == ENTRY_MORE_TABLE) {
			table->entry = (uint64_t)(entry >> ENTRY_PAGE_SHIFT) * ETR_PAGE_SIZE;
			next = count;
		} else if (entry >> ENTRY_PAGE_SHIFT == page) {
			return true;
		} else if ((entry & ENTRY_KIND_MASK) == ENTRY_LAST) {
			return false;
		} else {
			table->entry += sizeof entry;
			table->pages_before++;
		}
	}
	return false;
}

bool scatter_table_find(struct scatter_table *table, uint64_t pointer, uint64_t size,
			uint64_t *offset)
{
	uint64_t page = pointer / ETR_PAGE_SIZE, page_count = howmany(size, ETR_PAGE_SIZE);

	if (!search_on(table, page, page_count)) {
		scatter_table_rewind(table, table->first);
		if (!search_on(table, page, page_count))
			return false;
	}
	*offset = table->pages_before * ETR_PAGE_SIZE + pointer % ETR_PAGE_SIZE;
	return true;
}
