/*
 * Disassembles through Capstone 4 or newer. It is loaded on request, as its tables take longer to
 * relocate than all the rest of a command takes to start.
 */
#include "decode/isa/disassemble.h"

#define CAPSTONE_AARCH64_COMPAT_HEADER /* Capstone 6 renames ARM64 */
#include <capstone/capstone.h>
#include <dlfcn.h>

#include "decode/isa/aarch32.h"
#include "decode/isa/newer.h"

#define TEXT_OF(number) #number
#define CAPSTONE_FILE(major) "libcapstone.so." TEXT_OF(major)

struct engine {
	csh handle;
	cs_insn *decoded; /* NULL until the set is first used */
	uint64_t next_address;
};

struct disassembler {
	void *library;
	typeof(cs_disasm_iter) *decode;
	struct engine engines[INSTRUCTION_SET_COUNT];
};

static bool is_thumb(enum instruction_set set)
{
	return set == INSTRUCTIONS_T32 || set == INSTRUCTIONS_T32_M;
}

uint32_t instruction_size(enum instruction_set set, const uint8_t *bytes, size_t size)
{
	if (is_thumb(set) && size >= T16_SIZE && thumb_size(bytes) == T16_SIZE)
		return T16_SIZE;
	return size >= A64_SIZE ? A64_SIZE : 0;
}

struct error *disassembler_open(struct disassembler **disassembler)
{
	TRY_ALLOC(*disassembler = calloc(1, sizeof **disassembler));
	return NULL;
}

static void stop_engine(void *library, struct engine *engine)
{
	if (!engine->decoded)
		return;
	FUNCTION_OF(library, cs_free)(TAKE(engine->decoded), 1);
	FUNCTION_OF(library, cs_close)(&engine->handle);
}

void disassembler_close(struct disassembler *disassembler)
{
	for (size_t i = 0; disassembler && i < INSTRUCTION_SET_COUNT; i++)
		stop_engine(disassembler->library, &disassembler->engines[i]);
	free(disassembler);
}

/* It stays loaded, for the next disassembler. */
static struct error *load_library(struct disassembler *disassembler)
{
	disassembler->library = dlopen(CAPSTONE_FILE(CS_API_MAJOR), RTLD_NOW);
	if (!disassembler->library)
		return error_hint(error_new("cannot disassemble: %s", dlerror()),
				  "install the package libcapstone%d", CS_API_MAJOR);
	disassembler->decode = FUNCTION_OF(disassembler->library, cs_disasm_iter);
	return NULL;
}

static struct error *start_engine(void *library, struct engine *engine, enum instruction_set set)
{
	static const struct {
		cs_arch architecture;
		cs_mode mode;
	} kinds[] = {
		[INSTRUCTIONS_A64] = { CS_ARCH_ARM64, CS_MODE_ARM },
		[INSTRUCTIONS_A32] = { CS_ARCH_ARM, CS_MODE_ARM },
		[INSTRUCTIONS_T32] = { CS_ARCH_ARM, CS_MODE_THUMB },
		[INSTRUCTIONS_T32_M] = { CS_ARCH_ARM, CS_MODE_THUMB | CS_MODE_MCLASS },
	};
	cs_err status = FUNCTION_OF(library, cs_open)(kinds[set].architecture, kinds[set].mode,
						      &engine->handle);

	if (status != CS_ERR_OK)
		return error_new("cannot disassemble Arm code: Capstone says: %s",
				 FUNCTION_OF(library, cs_strerror)(status));
	engine->decoded = FUNCTION_OF(library, cs_malloc)(engine->handle);
	if (engine->decoded)
		return NULL;
	FUNCTION_OF(library, cs_close)(&engine->handle);
	return error_no_memory();
}

static uint32_t encoding_of(enum instruction_set set, const uint8_t *bytes, uint32_t size)
{
	if (size == T16_SIZE)
		return bytes[1] << 8 | bytes[0];

	uint32_t word = instruction_at(bytes);

	return is_thumb(set) ? word << 16 | word >> 16 : word;
}

struct error *disassemble(struct disassembler *disassembler, enum instruction_set set,
			  const uint8_t *bytes, size_t size, uint64_t address,
			  struct instruction *instruction)
{
	struct engine *engine = &disassembler->engines[set];
	char *text = instruction->text;
	const size_t room = sizeof instruction->text;

	size = instruction->size = instruction_size(set, bytes, size);
	instruction->encoding = size ? encoding_of(set, bytes, size) : 0;
	*text = '\0';
	if (!size)
		return NULL;
	if (!disassembler->library)
		TRY(load_library(disassembler));
	/* Capstone remembers an IT block, and only a new handle forgets one that was left early. */
	if (is_thumb(set) && address != engine->next_address)
		stop_engine(disassembler->library, engine);
	if (!engine->decoded)
		TRY(start_engine(disassembler->library, engine, set));
	engine->next_address = address + size;

	const cs_insn *decoded = engine->decoded;

	if (set == INSTRUCTIONS_A64 && a64_format_newer(instruction->encoding, address, text, room))
		return NULL;
	if (disassembler->decode(engine->handle, &bytes, &size, &address, engine->decoded))
		snprintf(text, room, "%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "",
			 decoded->op_str);
	else
		snprintf(text, room, ".inst 0x%0*x", 2 * (int)instruction->size,
			 instruction->encoding);
	return NULL;
}
