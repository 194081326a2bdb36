/* The packet formats of the ETMv4 architecture (Arm IHI 0064, "Descriptions of Trace Protocols").
 */
#include "vboard/model/packets.h"

#include <string.h>

enum {
	HEADER_EXTENSION = 0x00,
	HEADER_TRACE_INFO = 0x01,
	HEADER_TIMESTAMP = 0x02,
	HEADER_TIMESTAMP_WITH_CYCLES = 0x03,
	HEADER_TRACE_ON = 0x04,
	HEADER_EXCEPTION = 0x06,
	HEADER_EXCEPTION_RETURN = 0x07,
	HEADER_CYCLES_F2 = 0x0c,
	HEADER_CYCLES_F1 = 0x0e,
	HEADER_CYCLES_UNKNOWN = 0x0f,
	HEADER_CYCLES_F3 = 0x10,
	HEADER_ADDRESS_64_WITH_CONTEXT = 0x85,
	HEADER_ADDRESS_MATCH = 0x90,
	HEADER_ADDRESS_SHORT = 0x95,
	HEADER_ADDRESS_32 = 0x9a,
	HEADER_ADDRESS_64 = 0x9d,
	HEADER_ATOMS_F6 = 0xc0,
	HEADER_ATOMS_F2 = 0xd8,
	HEADER_ATOMS_F1 = 0xf6,
	HEADER_ATOMS_F3 = 0xf8,

	MORE = 0x80, /* another byte of this field follows */
	SYNC_ZEROS = 11,
	SYNC_END = 0x80,
	EXTENSION_OVERFLOW = 0x05,
	INFO_SECTION = 1 << 0,
	THRESHOLD_SECTION = 1 << 3,
	INFO_COUNTS_CYCLES = 1 << 0,
	CONTEXT_AARCH64 = 1 << 4,
	CONTEXT_NON_SECURE = 1 << 5,
	CONTEXT_HAS_VMID = 1 << 6,
	CONTEXT_HAS_ID = 1 << 7,
	EXCEPTION_ADDRESS_FOLLOWS = 1 << 0,

	F6_ENDS_NOT_TAKEN = 1 << 5,
	F6_SHORTEST_RUN = 3, /* format 6 is a run of taken atoms, and one more of either kind */
	F6_LONGEST_RUN = 23,
	SHORT_TIMESTAMP_BITS = 42,
};

static void send_fifo(struct packets *packets)
{
	if (packets->fifo_used)
		packets->send(packets->bus, packets->fifo, packets->fifo_used);
	packets->fifo_used = 0;
}

static void put(struct packets *packets, uint8_t byte)
{
	packets->fifo[packets->fifo_used++] = byte;
	packets->bytes++;
	packets->bytes_since_sync++;
	if (unlikely(packets->fifo_used == FIFO_SIZE))
		send_fifo(packets);
}

static void put_number(struct packets *packets, uint64_t number)
{
	for (; number >= MORE; number >>= 7)
		put(packets, number | MORE);
	put(packets, number);
}

/* Chooses the packet that holds the most of the oldest atoms, and returns how many. */
static unsigned choose_atom_packet(uint64_t atoms, unsigned count, uint8_t *header)
{
	static const struct {
		uint8_t count, atoms, header;
	} patterns[] = {
		{ 5, 0x1e, 0xf5 }, { 5, 0x00, 0xd5 }, { 5, 0x0a, 0xd6 }, { 5, 0x15, 0xd7 }, /* F5 */
		{ 4, 0x0e, 0xdc }, { 4, 0x00, 0xdd }, { 4, 0x0a, 0xde }, { 4, 0x05, 0xdf }, /* F4 */
	};
	static const uint8_t any_pattern[] = { 0, HEADER_ATOMS_F1, HEADER_ATOMS_F2,
					       HEADER_ATOMS_F3 };
	unsigned run = MIN((unsigned)__builtin_ctzll(~atoms), count - 1);

	if (run >= F6_SHORTEST_RUN) {
		*header = HEADER_ATOMS_F6 | (run - F6_SHORTEST_RUN) |
			  (atoms >> run & 1 ? 0 : F6_ENDS_NOT_TAKEN);
		return run + 1;
	}
	for (size_t i = 0; count > 3 && i < COUNT_OF(patterns); i++) {
		unsigned length = patterns[i].count;

		if (length <= count && (atoms & ((1U << length) - 1)) == patterns[i].atoms) {
			*header = patterns[i].header;
			return length;
		}
	}
	count = MIN(count, 3);
	*header = any_pattern[count] | (atoms & ((1U << count) - 1));
	return count;
}

static void put_oldest_atoms(struct packets *packets)
{
	uint8_t header;
	unsigned count = choose_atom_packet(packets->atoms, packets->atom_count, &header);

	put(packets, header);
	packets->atoms >>= count;
	packets->atom_count -= count;
}

static void put_all_atoms(struct packets *packets)
{
	while (packets->atom_count)
		put_oldest_atoms(packets);
}

static void begin(struct packets *packets, uint8_t header)
{
	put_all_atoms(packets);
	put(packets, header);
}

void packets_atom(struct packets *packets, bool taken)
{
	packets->atoms |= (uint64_t)taken << packets->atom_count;
	if (++packets->atom_count > F6_LONGEST_RUN)
		put_oldest_atoms(packets);
}

static void remember_address(struct packets *packets, uint64_t address)
{
	for (int i = ADDRESS_HISTORY - 1; i > 0; i--)
		packets->addresses[i] = packets->addresses[i - 1];
	packets->addresses[0] = address;
}

static void put_long_address(struct packets *packets, uint8_t header, uint64_t address, int size)
{
	begin(packets, header);
	put(packets, address >> 2 & 0x7f);
	put(packets, address >> 9 & 0x7f);
	for (int i = 2; i < size; i++)
		put(packets, address >> 8 * i);
}

static void put_address(struct packets *packets, uint64_t address)
{
	uint64_t changed = address ^ packets->addresses[0];

	for (int i = 0; i < ADDRESS_HISTORY; i++) {
		if (address == packets->addresses[i]) {
			begin(packets, HEADER_ADDRESS_MATCH | i);
			return;
		}
	}
	if (changed >> 32) {
		put_long_address(packets, HEADER_ADDRESS_64, address, 8);
	} else if (changed >> 17) {
		put_long_address(packets, HEADER_ADDRESS_32, address, 4);
	} else {
		begin(packets, HEADER_ADDRESS_SHORT);
		put(packets, (address >> 2 & 0x7f) | (changed >> 9 ? MORE : 0));
		if (changed >> 9)
			put(packets, address >> 9);
	}
}

void packets_address(struct packets *packets, uint64_t address)
{
	put_address(packets, address);
	remember_address(packets, address);
}

void packets_address_and_context(struct packets *packets, uint64_t address, struct context context)
{
	put_long_address(packets, HEADER_ADDRESS_64_WITH_CONTEXT, address, 8);
	remember_address(packets, address);
	put(packets, context.level | CONTEXT_AARCH64 | CONTEXT_NON_SECURE |
			     (packets->with_vmids ? CONTEXT_HAS_VMID : 0) |
			     (packets->with_context_ids ? CONTEXT_HAS_ID : 0));
	for (size_t i = 0; packets->with_vmids && i < sizeof context.id_el2; i++)
		put(packets, packets->vmid_is_id_el2 ? context.id_el2 >> 8 * i : 0);
	for (size_t i = 0; packets->with_context_ids && i < sizeof context.id; i++)
		put(packets, context.id >> 8 * i);
}

void packets_sync(struct packets *packets)
{
	bool counting = packets->cycle_threshold;

	put_all_atoms(packets);
	for (int i = 0; i < SYNC_ZEROS; i++)
		put(packets, 0);
	put(packets, SYNC_END);
	put(packets, HEADER_TRACE_INFO);
	put(packets, INFO_SECTION | (counting ? THRESHOLD_SECTION : 0));
	put(packets, counting ? INFO_COUNTS_CYCLES : 0);
	if (counting)
		put_number(packets, packets->cycle_threshold);
	memset(packets->addresses, 0, sizeof packets->addresses);
	packets->timestamp = UNKNOWN_TIME;
	packets->bytes_since_sync = 0;
}

void packets_overflow(struct packets *packets)
{
	begin(packets, HEADER_EXTENSION);
	put(packets, EXTENSION_OVERFLOW);
}

void packets_trace_on(struct packets *packets)
{
	begin(packets, HEADER_TRACE_ON);
}

void packets_exception(struct packets *packets, enum exception_type type, uint64_t return_address)
{
	begin(packets, HEADER_EXCEPTION);
	put(packets, type << 1 | EXCEPTION_ADDRESS_FOLLOWS);
	packets_address(packets, return_address);
}

void packets_exception_return(struct packets *packets)
{
	begin(packets, HEADER_EXCEPTION_RETURN);
}

void packets_timestamp(struct packets *packets, uint64_t time, uint64_t cycles)
{
	uint64_t changed = time ^ packets->timestamp;
	bool with_cycles = packets->cycle_threshold && cycles <= CYCLE_COUNTER_MAX;
	int shift = 0;

	begin(packets, with_cycles ? HEADER_TIMESTAMP_WITH_CYCLES : HEADER_TIMESTAMP);
	if (changed >> SHORT_TIMESTAMP_BITS)
		changed = UINT64_MAX;
	/* Only the low bits that have changed are sent: seven a byte, but eight in the ninth. */
	for (; shift < 56 && changed >> (shift + 7); shift += 7)
		put(packets, time >> shift | MORE);
	put(packets, shift == 56 ? time >> shift : time >> shift & 0x7f);
	if (with_cycles)
		put_number(packets, cycles);
	packets->timestamp = time;
}

/* TRCIDR0.COMMOPT is 1, so these packets have no commit field. */
void packets_cycle_count(struct packets *packets, uint64_t cycles)
{
	uint64_t excess = cycles - packets->cycle_threshold;

	if (cycles > CYCLE_COUNTER_MAX) {
		begin(packets, HEADER_CYCLES_UNKNOWN);
	} else if (excess < 4) {
		begin(packets, HEADER_CYCLES_F3 | excess);
	} else if (excess < 16) {
		begin(packets, HEADER_CYCLES_F2);
		put(packets, excess);
	} else {
		begin(packets, HEADER_CYCLES_F1);
		put_number(packets, excess);
	}
}

void packets_flush(struct packets *packets)
{
	put_all_atoms(packets);
	send_fifo(packets);
}
