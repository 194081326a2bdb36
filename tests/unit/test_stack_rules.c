/* What each transfer of control does to a stack, in a program of eight tiny functions. */
#include <elf.h>
#include <sys/mman.h>

#include "common/text.h"
#include "decode/stack/follow.h"
#include "tests/unit/unit.h"

/* Each function has four instructions. All are calls, but for the two that make sigreturn. */
enum {
	START = 0x00,
	MAIN = 0x10,
	F = 0x20,
	G = 0x30,
	SETJMP = 0x40,
	SWAP = 0x50,
	HANDLER = 0x60
};
enum {
	SIGRETURN = 0x70,
	FUNCTIONS = 8,
	TEXT_ADDRESS = 0x10000
};
static const char names[] = "\0_start\0main\0f\0g\0setjmp\0swapcontext\0handler\0sigreturn";

#define BL 0x94000000
#define MOV_X8_139 0xd2801168
#define SVC 0xd4000001

struct program {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[4];
	Elf64_Sym symbols[1 + FUNCTIONS];
	uint32_t text[4 * FUNCTIONS];
	char names[sizeof names];
};

#define PART(member)                                                                               \
	.sh_offset = offsetof(struct program, member),                                             \
	.sh_size = sizeof((struct program *)0)->member

static void write_program(int fd)
{
	struct program file = {
		.header = { { ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
			    ET_EXEC,
			    EM_AARCH64,
			    EV_CURRENT,
			    TEXT_ADDRESS + START,
			    offsetof(struct program, segment),
			    offsetof(struct program, sections),
			    0,
			    sizeof file.header,
			    sizeof file.segment,
			    1,
			    sizeof *file.sections,
			    4,
			    3 },
		.segment = { PT_LOAD, PF_R | PF_X, offsetof(struct program, text), TEXT_ADDRESS,
			     TEXT_ADDRESS, sizeof file.text, sizeof file.text, 4 },
		.sections[1] = { .sh_type = SHT_PROGBITS,
				 PART(text),
				 .sh_addr = TEXT_ADDRESS,
				 .sh_flags = SHF_ALLOC | SHF_EXECINSTR },
		.sections[2] = { .sh_type = SHT_SYMTAB,
				 PART(symbols),
				 .sh_link = 3,
				 .sh_entsize = sizeof(Elf64_Sym) },
		.sections[3] = { .sh_type = SHT_STRTAB, PART(names) },
	};

	memcpy(file.names, names, sizeof names);
	for (size_t i = 0, name = 1; i < FUNCTIONS; i++, name += strlen(names + name) + 1)
		file.symbols[1 + i] = (Elf64_Sym){
			name, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, TEXT_ADDRESS + 0x10 * i,
			0x10
		};
	for (size_t i = 0; i < COUNT_OF(file.text); i++)
		file.text[i] = BL;
	file.text[SIGRETURN / 4] = MOV_X8_139;
	file.text[SIGRETURN / 4 + 1] = SVC;
	assert_int_equal(write(fd, &file, sizeof file), sizeof file);
}

static struct {
	int fd;
	struct recording *recording;
	struct code *code;
	struct stack_store store;
	struct stack stack;
} world;

static struct error *ignore_frame(struct stack *stack __attribute__((unused)),
				  enum passage passage __attribute__((unused)))
{
	return NULL;
}

static struct error *ignore_move(struct stack *stack __attribute__((unused)),
				 size_t first __attribute__((unused)))
{
	return NULL;
}

/* The recording is a dump of one synchronisation packet. It is there only to hold the program. */
static int open_world(void **state __attribute__((unused)))
{
	static const uint8_t sync[12] = { [11] = 0x80 };
	AUTO_CLOSE int dump = memfd_create("dump", 0);

	world.fd = memfd_create("program", 0);
	write_program(world.fd);
	assert_int_equal(write(dump, sync, sizeof sync), sizeof sync);
	AUTO_FREE char *dump_path = text_format("/proc/self/fd/%d", dump);
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", world.fd);
	const char *image = path;

	assert_ok(recording_open(dump_path,
				 &(struct input_options){ .protocol = "etm4", .framing = "none" },
				 &world.recording));
	assert_ok(code_open(world.recording,
			    &(struct code_options){ .images = &image, .image_count = 1 },
			    &world.code));
	world.store =
		(struct stack_store){ .observer = { ignore_frame, ignore_frame, ignore_move } };
	assert_ok(functions_init(&world.store.functions, world.code, false));
	world.stack = (struct stack){ &world.store, .next_place = NOWHERE, .is_a64 = true };
	assert_ok(stack_restart(&world.stack, "thread", PASSAGE_UNSEEN));
	return 0;
}

static int close_world(void **state __attribute__((unused)))
{
	stack_free(&world.stack);
	call_tree_free(&world.store.tree);
	functions_free(&world.store.functions);
	code_close(world.code);
	recording_close(world.recording);
	return close(world.fd);
}

static uint64_t place_of(uint32_t offset)
{
	uint64_t place;

	assert_ok(functions_place_of(&world.store.functions, 0, NULL, UNKNOWN_TIME,
				     TEXT_ADDRESS + offset, &place));
	assert_true(place != NOWHERE);
	return place;
}

/* Returns the stack, outermost first. */
static const char *arrive(uint32_t to)
{
	static char text[256];
	struct spot spot;
	char *end = text;

	assert_ok(functions_spot(&world.store.functions, place_of(to), &spot, NULL));
	assert_ok(follow_arrive(&world.stack, &spot));
	for (size_t i = OUTERMOST_FRAME; i < world.stack.frames.count; i++)
		end += sprintf(end, " %s", frame_function(&world.stack, i)->name);
	return text + 1;
}

static void leave(enum leaving leaving, uint32_t from)
{
	uint64_t place = place_of(from);
	const struct block block = { (uint32_t)place, place >> 32, 4, 1, .isa = ISA_A64 };

	assert_ok(follow_leave(&world.stack, &block, leaving));
}

/* The instruction at `from` leads to the one at `to`, and the stack is then as wanted. */
#define STEP(how, from, to, wanted)                                                                \
	(leave(LEAVING_##how, from), assert_string_equal(arrive(to), wanted))

static void start_in_f(void)
{
	assert_string_equal(arrive(START), "_start");
	STEP(CALL, START, MAIN, "_start main");
	STEP(CALL, MAIN, F, "_start main f");
}

TEST(a_return_undoes_a_call)
{
	start_in_f();
	STEP(CALL, F, F, "_start main f f");
	STEP(RETURN, F + 12, F + 4, "_start main f");
	STEP(RETURN, F + 12, MAIN + 4, "_start main");
}

TEST(a_tail_call_takes_the_place_of_its_caller)
{
	start_in_f();
	STEP(JUMP, F, F + 8, "_start main f");
	STEP(JUMP, F + 8, G, "_start main g");
	STEP(RETURN, G + 12, MAIN + 4, "_start main");
}

TEST(returns_reveal_the_callers_that_the_trace_missed)
{
	assert_string_equal(arrive(G + 8), "[unknown] g");
	STEP(RETURN, G + 12, MAIN + 4, "[unknown] main");
	STEP(RETURN, MAIN + 12, START + 4, "_start");
}

TEST(longjmp_goes_back_to_the_frame_that_called_setjmp)
{
	start_in_f();
	STEP(CALL, F, SETJMP, "_start main f setjmp");
	STEP(RETURN, SETJMP + 12, F + 4, "_start main f");
	STEP(CALL, F + 4, F, "_start main f f");
	STEP(CALL, F + 8, G, "_start main f f g");
	STEP(RETURN, G + 12, F + 4, "_start main f");
}

TEST(a_handler_runs_above_what_it_interrupted)
{
	start_in_f();
	STEP(EXCEPTION, F, F + 4, "_start main f");
	STEP(EXCEPTION, F + 4, HANDLER, "_start main f handler");
	STEP(RETURN, HANDLER + 12, SIGRETURN, "_start main f sigreturn");
	STEP(EXCEPTION, SIGRETURN + 4, F + 8, "_start main f");
}

TEST(a_stack_is_forgotten_rather_than_guessed)
{
	start_in_f();
	STEP(RETURN, F + 12, G + 8, "[unknown] g");
}

TEST(another_coroutine_has_none_of_these_frames)
{
	start_in_f();
	STEP(CALL, F, SWAP, "_start main f swapcontext");
	STEP(RETURN, SWAP + 12, F + 4, "[unknown] f");
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, open_world, close_world)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_return_undoes_a_call),
		CASE(a_tail_call_takes_the_place_of_its_caller),
		CASE(returns_reveal_the_callers_that_the_trace_missed),
		CASE(longjmp_goes_back_to_the_frame_that_called_setjmp),
		CASE(a_handler_runs_above_what_it_interrupted),
		CASE(a_stack_is_forgotten_rather_than_guessed),
		CASE(another_coroutine_has_none_of_these_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
