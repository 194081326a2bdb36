/* Which system call of arm64 Linux an SVC instruction makes. */
#pragma once

#include "common/base.h"

enum syscall_number {
	NO_SYSCALL = -2, /* the instruction is no SVC */
	UNKNOWN_SYSCALL = -1,
	SYSCALL_RESTART = 128,
	SYSCALL_RT_SIGRETURN = 139,
	SYSCALL_SHMAT = 196,
	SYSCALL_BRK = 214,
	SYSCALL_MUNMAP = 215,
	SYSCALL_MREMAP = 216,
	SYSCALL_CLONE = 220,
	SYSCALL_EXECVE = 221,
	SYSCALL_MMAP = 222,
	SYSCALL_MPROTECT = 226,
	SYSCALL_REMAP_FILE_PAGES = 234,
	SYSCALL_EXECVEAT = 281,
	SYSCALL_PKEY_MPROTECT = 288,
	SYSCALL_CLONE3 = 435,
};

/*
 * Of the instruction that ends at `code + end`. It is known if a constant is moved into X8 within
 * the `reach` instructions that lead there.
 */
int svc_number(const uint8_t *code, uint64_t end, uint32_t reach);
