/* The QEMU plugin: hooks the model to the guest's code as QEMU translates it.
 *
 * Memory callbacks run after the access and before the next instruction, so the side effects of a
 * store to a register window are in place before the driver polls for them.
 *
 * Arguments, in this order: ram=DESCRIPTOR  level=KERNEL'S  device=KIND:ADDRESS:NUMBER...
 * link=FROM:TO:PORT...
 * bandwidth=ADDRESS:NUMBER...
 */
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "vboard/model/board.h"
#include "vboard/model/qemu_plugin.h"

int qemu_plugin_version = 1;

/* QEMU passes no pointer of ours to the translation callback, so the board has to be global. */
static struct board board = { .bus = PTHREAD_MUTEX_INITIALIZER };

/* 0 for what is not RAM. */
static uint64_t physical(uint32_t access, uint64_t address)
{
	struct qemu_address *found = qemu_plugin_get_hwaddr(access, address);

	return found && !qemu_plugin_hwaddr_is_io(found) ? qemu_plugin_hwaddr_phys_addr(found) : 0;
}

static bool read_accessed(uint32_t access, uint64_t address, void *value, size_t size)
{
	const void *bytes = ram_at(&board.ram, physical(access, address), size);

	if (bytes)
		memcpy(value, bytes, size);
	return bytes;
}

static void on_block(unsigned cpu, void *block)
{
	cpu_enter(&board.cpus[cpu], block);
}

static void on_word_access(unsigned cpu, uint32_t access, uint64_t address, void *unused)
{
	(void)unused;
	if (board_watches(address % WINDOW_SIZE))
		board_accessed(&board, &board.cpus[cpu], physical(access, address),
			       qemu_plugin_mem_is_store(access));
}

static void on_context_id_load(unsigned cpu, uint32_t access, uint64_t address, void *unused)
{
	(void)unused;
	read_accessed(access, address, &board.cpus[cpu].next_context_id, sizeof(uint32_t));
}

static void on_return_address_store(unsigned cpu, uint32_t access, uint64_t address, void *unused)
{
	bool first_of_pair = address % 16 == 0;
	uint64_t value;

	(void)unused;
	if (board.cpus[cpu].held_count && first_of_pair &&
	    read_accessed(access, address, &value, sizeof value))
		cpu_learn_return_address(&board.cpus[cpu], value);
}

static uint32_t opcode_at(struct qemu_block *code, size_t index)
{
	uint32_t opcode;

	memcpy(&opcode, qemu_plugin_insn_data(qemu_plugin_tb_get_insn(code, index)), sizeof opcode);
	return opcode;
}

static void watch(struct qemu_block *code, size_t index, qemu_access_callback *callback)
{
	qemu_plugin_register_vcpu_mem_cb(qemu_plugin_tb_get_insn(code, index), callback,
					 QEMU_NO_REGISTERS, QEMU_LOADS_AND_STORES, NULL);
}

/* The value written to CONTEXTIDR_EL1 is seen when it is loaded from the task structure. */
static void watch_context_id(struct qemu_block *code, size_t writer)
{
	for (size_t i = writer; i--;) {
		if (a64_feeds(opcode_at(code, i), opcode_at(code, writer))) {
			watch(code, i, on_context_id_load);
			return;
		}
	}
}

static void watch_kernel_code(struct qemu_block *code, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t opcode = opcode_at(code, i);
		unsigned offset;

		/* A register is reached through its own address, or that of its window. */
		if (a64_accesses_word(opcode, &offset) && (!offset || board_watches(offset)))
			watch(code, i, on_word_access);
		else if (a64_saves_return_address(opcode))
			watch(code, i, on_return_address_store);
		else if (a64_sets_context_id(opcode))
			watch_context_id(code, i);
	}
}

static void on_translate(uint64_t plugin, struct qemu_block *code)
{
	size_t count = qemu_plugin_tb_n_insns(code);
	/* Never freed: QEMU does not say when it drops a translation. */
	struct block *block = malloc(sizeof *block + count);

	(void)plugin;
	if (!block)
		abort();
	block->start = qemu_plugin_tb_vaddr(code);
	block->end = block->start + 4 * count;
	block->last = a64_decode(opcode_at(code, count - 1), block->end - 4);
	for (size_t i = 0; i < count; i++)
		block->faults[i] = a64_fault(opcode_at(code, i));
	qemu_plugin_register_vcpu_tb_exec_cb(code, on_block, QEMU_NO_REGISTERS, block);
	if (is_kernels(block->start))
		watch_kernel_code(code, count);
}

static bool map_ram(int descriptor)
{
	struct stat status;

	if (fstat(descriptor, &status) != 0)
		return false;
	board.ram.size = status.st_size;
	board.ram.bytes =
		mmap(NULL, board.ram.size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
	return board.ram.bytes != MAP_FAILED;
}

static bool apply_argument(const char *argument)
{
	uint64_t address, target;
	unsigned number;
	char kind[16];

	if (sscanf(argument, "ram=%u", &number) == 1)
		return map_ram(number);
	if (sscanf(argument, "level=%u", &board.kernel.level) == 1)
		return board.kernel.level == 1 || board.kernel.level == 2;
	if (sscanf(argument, "device=%15[a-z]:%" SCNx64 ":%u", kind, &address, &number) == 3)
		return board_add_device(&board, kind, address, number);
	if (sscanf(argument, "link=%" SCNx64 ":%" SCNx64 ":%u", &address, &target, &number) == 3)
		return board_add_link(&board, address, target, number);
	if (sscanf(argument, "bandwidth=%" SCNx64 ":%u", &address, &number) == 2)
		return board_limit_bandwidth(&board, address, number);
	return false;
}

int qemu_plugin_install(uint64_t plugin, const void *info, int count, char **arguments)
{
	(void)info;
	for (int i = 0; i < MAX_CPUS; i++)
		board.cpus[i].kernel = &board.kernel;
	for (int i = 0; i < count; i++) {
		if (!apply_argument(arguments[i])) {
			fprintf(stderr, "the CoreSight model cannot build '%s'\n", arguments[i]);
			return -1;
		}
	}
	qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translate);
	return 0;
}
