/* The system calls of arm64 Linux: their names, and what the common ones' arguments mean. */
#pragma once

#include "decode/isa/svc.h"
#include "decode/kernel/kernel_event.h"

/* The name of an event whose number has none, as those of 32-bit programs. */
#define UNNAMED_SYSCALL "syscall"

/* NULL if there is no such call. */
const char *syscall_name(int number);

enum argument_style {
	ARGUMENT_HEX = 'x', /* an address, or flags that are not spelt out */
	ARGUMENT_INT = 'd', /* 32 bits, signed */
	ARGUMENT_LONG = 'l',
	ARGUMENT_SIZE = 'u',
	ARGUMENT_MODE = 'o',
	ARGUMENT_DIRECTORY = 'a', /* a descriptor, or AT_FDCWD */
	ARGUMENT_PROTECTION = 'p',
	ARGUMENT_MAP_FLAGS = 'm',
	ARGUMENT_FUTEX_OPERATION = 'f',
};

struct syscall_argument {
	char name[16];
	enum argument_style style;
	uint64_t value;
};

/* Returns how many there are: all six, as "arg0" and on, for an uncommon call. */
size_t syscall_arguments(const struct kernel_event *event,
			 struct syscall_argument arguments[SYSCALL_ARGUMENT_COUNT]);

/* 0 if they were not recorded. */
uint64_t syscall_argument(const struct kernel_event *event, size_t index);

/* The errno that it failed with, or 0. */
int syscall_error(const struct kernel_event *event);

/* Whether it ended so that the kernel can run it again, which the program never sees. */
bool syscall_will_restart(const struct kernel_event *event);

bool syscall_returns_address(const struct kernel_event *event);

/* Whether it is an mmap or a munmap. `*bytes` is what it mapped or unmapped. */
bool syscall_bytes(const struct kernel_event *event, uint64_t *bytes);

/* An argument as a number. The upper half of a 32-bit one's register may hold anything. */
int64_t syscall_argument_number(const struct syscall_argument *argument);
