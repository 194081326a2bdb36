/* The kernel's events, for people and as JSON. */
#pragma once

#include "common/json.h"
#include "decode/walk/walk.h"

/* "munmap(addr: 0xffff8000, length: 4096) = 0": safe for a terminal, with no line break. */
void print_kernel_event(FILE *out, const struct kernel_event *event);

/* "syscall", "fault", "sleep", "tracepoint" or "fork". */
const char *kernel_event_type(const struct kernel_event *event);

/*
 * Adds "name", "duration", what its kind has, and "stack" to an open object. The caller writes
 * "type", "cpu", "pid", "tid" and "time".
 */
MUST_CHECK struct error *json_kernel_event(struct json *json, const struct walk *walk,
					   const struct walk_event *event);

/* The members "pid", "tid" and "thread". */
void json_thread(struct json *json, const struct thread *thread);

/* The members "waker" and "woken_by_interrupt". */
void json_sleep(struct json *json, const char *syscall, const struct thread *waker,
		bool by_interrupt);
