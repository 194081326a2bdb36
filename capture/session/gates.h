/*
 * Holds the traced CPUs while the sink is emptied. A gate is a real-time thread on one of them. It
 * wakes on that CPU's own timer to look at the sink, and once that is full enough, every gate keeps
 * its CPU until it is released. So no CPU outruns the recorder, however late that is, and programs
 * are merely preempted. A hold ends by itself after LONGEST_HOLD, and with this process.
 */
#pragma once

#include "capture/backend/backend.h"

#define LONGEST_HOLD (2 * NS_PER_SECOND)

struct gates;

/*
 * Also puts the calling thread, which is to drain, above the gates. `*gates` stays NULL where
 * real-time priority is refused. Close them also after an error, and before the back end.
 * Unless `alarm_fd` is -1, they leave the sink to wrap, and hold when that becomes readable.
 */
MUST_CHECK struct error *gates_open(struct backend *backend, int alarm_fd, struct gates **gates);

/* The gate of a traced CPU. */
int gates_thread(const struct gates *gates, int cpu);

/* A descriptor that is readable during a hold. */
int gates_fd(const struct gates *gates);

/* Whether a gate has begun a hold, and waits for the sink to be emptied. */
bool gates_are_holding(const struct gates *gates);

/* Begins a hold, or joins one, and waits for the gates. Calls may be nested. */
void gates_hold(struct gates *gates);

/* Ends the outermost hold, and gives the time at which it began. */
uint64_t gates_release(struct gates *gates);

/* Ends a hold that a gate has begun, when there is nothing to do in it. */
void gates_let_go(struct gates *gates);

/* Accepts NULL. */
void gates_close(struct gates *gates);
