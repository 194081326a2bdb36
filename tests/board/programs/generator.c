/*
 * A JIT compiler in small. It puts ROUNDS functions at one address in turn, each with one more call
 * of `odd` or `even` than the last, runs each, patches its first call into one of `patched`, and
 * runs it again. usage: generator ROUNDS rwx|wx|thread none|map|jitdump
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SIZE 65536
#define PUSH_LINK 0xf81f0ffe
#define POP_LINK 0xf84107fe
#define RET 0xd65f03c0
#define ADD_TO_X9 0x91000129
#define PADDING 40 /* so that each function differs from the last in size and content */

static uint32_t *code;
static const char *mode, *names;
static int rounds, jitdump;
static volatile int sink;

__attribute__((noinline)) static void odd(void)
{
	sink = 1;
}

__attribute__((noinline)) static void even(void)
{
	sink = 2;
}

__attribute__((noinline)) static void patched(void)
{
	sink = 3;
}

static void put_call(uint32_t *at, void (*function)(void))
{
	*at = 0x94000000 | (((uintptr_t)function - (uintptr_t)at) / 4 & 0x3ffffff);
}

static void protect(int rights)
{
	if (strcmp(mode, "wx") == 0)
		mprotect(code, SIZE, PROT_READ | rights);
}

static void publish(uint32_t *start, uint32_t *end)
{
	__builtin___clear_cache((char *)start, (char *)end);
	protect(PROT_EXEC);
	((void (*)(void))code)();
	protect(PROT_WRITE);
}

static void tell_name(int round, size_t size)
{
	struct __attribute__((packed)) {
		uint32_t kind, size;
		uint64_t time, task, vma, address, code_size, index;
		char name[11];
	} load = { .size = sizeof load, .address = (uintptr_t)code, .code_size = size };
	struct timespec now;
	char path[32];

	clock_gettime(CLOCK_MONOTONIC, &now);
	load.time = now.tv_sec * 1000000000ULL + now.tv_nsec;
	snprintf(load.name, sizeof load.name, "made %d", round % 1000);
	if (jitdump && write(jitdump, &load, sizeof load) < 0)
		abort();
	if (strcmp(names, "map") == 0) {
		snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
		FILE *map = fopen(path, "a");

		fprintf(map, "%lx %zx %s\r\n", (unsigned long)code, size, load.name);
		fclose(map);
	}
}

static void open_jitdump(void)
{
	const uint32_t header[10] = { 0x4a695444, 1, sizeof header, 183 };
	char path[32];

	snprintf(path, sizeof path, "/tmp/jit-%d.dump", getpid());
	jitdump = open(path, O_CREAT | O_RDWR | O_TRUNC, 0600);
	if (write(jitdump, header, sizeof header) < 0 ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, jitdump, 0) == MAP_FAILED)
		abort();
}

static void *generate(void *unused)
{
	for (int round = 1; round <= rounds; round++) {
		uint32_t *next = code;

		*next++ = PUSH_LINK;
		for (int i = 0; i < round; i++)
			put_call(next++, round % 2 ? odd : even);
		for (int i = 0; i < PADDING * round; i++)
			*next++ = ADD_TO_X9 | round << 10;
		*next++ = POP_LINK;
		*next++ = RET;
		tell_name(round, (next - code) * sizeof *code);
		publish(code, next);
		put_call(code + 1, patched);
		publish(code + 1, code + 2);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 4)
		return 2;
	rounds = (int)strtol(argv[1], NULL, 10);
	mode = argv[2];
	names = argv[3];
	/* Within a call's reach of this program. */
	code = mmap((char *)odd - (uintptr_t)odd % SIZE + 1024 * (size_t)SIZE, SIZE,
		    PROT_READ | PROT_WRITE | (strcmp(mode, "wx") ? PROT_EXEC : 0),
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (strcmp(names, "jitdump") == 0)
		open_jitdump();
	if (strcmp(mode, "thread") != 0)
		return generate(NULL) != NULL;
	pthread_create(&thread, NULL, generate, NULL);
	return pthread_join(thread, NULL);
}
