/* The gates' loop, and their meeting with the thread that drains. */
#include "capture/session/gates.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#define GATE_STACK_SIZE (256 * KIB)
#define NOT_HELD 0

/*
 * A gate is late if its CPU stalls, as in a virtual machine, or if something of a higher priority
 * has it. Only the second fills the sink, so the wait for it is renewed while the sink has room.
 */
#define PATIENCE (50 * NS_PER_MS)
#define NEARLY_FULL 60 /* percent */

/*
 * The thread that drains may be waiting for a thread that is held, such as a disk's worker or the
 * owner of a lock. So until it comes, and while the sink has room, a gate steps aside now and then.
 */
#define BREAK_PERIOD (10 * NS_PER_MS)
#define HALF_FULL 50

/* A slow CPU makes trace slowly too, and must not spend all its time on looks at the sink. */
#define SLEEP_PER_LOOK 16

/* Reading the clock makes far more trace than a rest does. */
#define CLOCK_READING_PERIOD (5 * NS_PER_MS)

struct gate {
	struct gates *gates;
	int cpu, tid;
	pthread_t thread;
	struct gauge gauge; /* its own, so that it never waits for another reader */
	uint64_t quickest_look;
	_Atomic uint64_t joined; /* the last hold that it has taken part in */
};

struct gates {
	struct backend *backend;
	ARRAY(struct gate) list;
	_Atomic uint64_t held_since; /* names the hold; or NOT_HELD */
	atomic_bool closing;
	int fd, alarm_fd;
	sem_t arrivals;
	atomic_int depth; /* of the calls of gates_hold() */
};

static struct timespec timespec_of(uint64_t time)
{
	return (struct timespec){ (time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND) };
}

static void begin_hold(struct gates *gates)
{
	uint64_t open = NOT_HELD;

	if (atomic_compare_exchange_strong(&gates->held_since, &open, capture_now()))
		eventfd_write(gates->fd, 1);
}

/*
 * Passes time with no branch, since a gate is traced too until the sink is stopped. A core sleeps
 * in WFE until the word is written to, or the kernel's next event. Where WFE does not wait, as in
 * an emulator, the divisions have to do. Each needs the last, so that none can be left out.
 */
static void rest(const _Atomic uint64_t *word __attribute__((unused)))
{
#ifdef __aarch64__
	uint64_t scratch;

	__asm__ volatile("ldaxr %0, [%1]\n"
			 ".rept 500\n"
			 "udiv %0, %1, %0\n"
			 ".endr\n"
			 "wfe"
			 : "=&r"(scratch)
			 : "r"(word)
			 : "memory");
#endif
}

/* The kernel moves a gate away when its CPU goes offline, and does not bring it back. */
static bool take_place(const struct gate *gate)
{
	cpu_set_t only;

	if (sched_getcpu() == gate->cpu)
		return true;
	CPU_ZERO(&only);
	CPU_SET(gate->cpu, &only);
	return sched_setaffinity(0, sizeof only, &only) == 0;
}

static uint64_t look_period(const struct gate *gate)
{
	return MAX(backend_look_period(gate->gates->backend, &gate->gauge),
		   SLEEP_PER_LOOK * gate->quickest_look);
}

static void join(struct gate *gate, uint64_t hold)
{
	gate->joined = hold;
	sem_post(&gate->gates->arrivals);
}

/* It leaves before it asks, and gates_hold() tells before it looks, so one sees the other. */
static void step_aside(struct gate *gate, uint64_t hold)
{
	struct gates *gates = gate->gates;
	const struct timespec length = timespec_of(look_period(gate) / 2);

	if (gates->depth || gates->alarm_fd >= 0 ||
	    backend_percent_used(gates->backend, &gate->gauge) >= HALF_FULL)
		return;
	gate->joined = NOT_HELD;
	if (!gates->depth && gates->held_since == hold)
		nanosleep(&length, NULL);
	join(gate, hold);
}

static void keep_cpu(struct gate *gate, uint64_t hold)
{
	struct gates *gates = gate->gates;

	join(gate, hold);
	for (uint64_t rests = 1, now = capture_now(), since = now;
	     gates->held_since == hold && now - hold < LONGEST_HOLD && take_place(gate);) {
		uint64_t before = now;

		for (uint64_t i = 0; i < rests && gates->held_since == hold; i++)
			rest(&gates->held_since);
		now = capture_now();
		rests *= now - before < CLOCK_READING_PERIOD ? 4 : 1;
		if (now - since >= BREAK_PERIOD) {
			step_aside(gate, hold);
			since = now = capture_now();
		}
	}
}

static void *guard(void *context)
{
	struct gate *gate = context;
	struct gates *gates = gate->gates;
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(gate->cpu, &only);
	sched_setaffinity(0, sizeof only, &only);
	gate->tid = gettid();
	gate->quickest_look = backend_look_period(gates->backend, &gate->gauge);
	sem_post(&gates->arrivals);
	for (bool is_called = false; !gates->closing;) {
		bool looks = take_place(gate) && gates->alarm_fd < 0;
		uint64_t began = capture_now();

		if (is_called || (looks && backend_needs_drain(gates->backend, &gate->gauge)))
			begin_hold(gates);
		gate->quickest_look = MIN(gate->quickest_look, capture_now() - began);

		uint64_t hold = gates->held_since;

		if (hold != NOT_HELD && hold != gate->joined)
			keep_cpu(gate, hold);

		/* A hold that has run out calls nobody, until the drain has come after all. */
		bool has_run_out = hold != NOT_HELD && gates->held_since == hold;
		struct pollfd calls[] = { { gates->fd, POLLIN, 0 },
					  { gates->alarm_fd, POLLIN, 0 } };
		struct timespec sleep = timespec_of(look_period(gate));

		is_called = ppoll(calls, has_run_out ? 0 : COUNT_OF(calls),
				  gates->alarm_fd < 0 || has_run_out ? &sleep : NULL, NULL) > 0;
	}
	return NULL;
}

static bool take_priority(int priority)
{
	return priority > sched_get_priority_min(SCHED_FIFO) &&
	       sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
				  &(struct sched_param){ priority }) == 0;
}

/* The highest that we may have; or 0 if that leaves none below it for the gates. */
static int take_highest_priority(void)
{
	int highest = sched_get_priority_max(SCHED_FIFO);
	struct rlimit limit = { 0 };

	if (take_priority(highest))
		return highest;
	getrlimit(RLIMIT_RTPRIO, &limit);
	highest = (int)MIN(limit.rlim_cur, (rlim_t)highest);
	return take_priority(highest) ? highest : 0;
}

static struct error *add_gate(struct gates *gates, int cpu, int priority)
{
	struct gate *gate = &gates->list.items[gates->list.count];
	pthread_attr_t attributes;

	TRY_ALLOC(pthread_attr_init(&attributes) == 0);
	*gate = (struct gate){ gates, cpu,
			       .gauge = gauge_copy(backend_gauge(gates->backend, cpu)) };
	pthread_attr_setstacksize(&attributes, GATE_STACK_SIZE);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
	pthread_attr_setschedparam(&attributes, &(struct sched_param){ priority });

	int failure = pthread_create(&gate->thread, &attributes, guard, gate);

	pthread_attr_destroy(&attributes);
	if (failure) {
		gauge_close(&gate->gauge);
		errno = failure;
		return error_errno("cannot start a thread to hold CPU %d", cpu);
	}
	gates->list.count++;
	TEMP_FAILURE_RETRY(sem_wait(&gates->arrivals));
	return NULL;
}

struct error *gates_open(struct backend *backend, int alarm_fd, struct gates **result)
{
	int priority = take_highest_priority();

	if (!priority)
		return NULL;

	struct gates *gates = *result = calloc(1, sizeof *gates);

	TRY_ALLOC(gates);
	gates->backend = backend;
	gates->alarm_fd = alarm_fd;
	sem_init(&gates->arrivals, 0, 0);
	gates->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (gates->fd < 0)
		return error_errno("cannot prepare to hold the CPUs");
	TRY_ALLOC(array_reserve(&gates->list, backend->plan->cpus.count));
	cpu_list_for_each (cpu, &backend->plan->traced)
		TRY(add_gate(gates, cpu, priority - 1));
	return NULL;
}

int gates_thread(const struct gates *gates, int cpu)
{
	array_for_each (gate, &gates->list)
		if (gate->cpu == cpu)
			return gate->tid;
	return UNKNOWN_ID;
}

int gates_fd(const struct gates *gates)
{
	return gates->fd;
}

bool gates_are_holding(const struct gates *gates)
{
	return gates->held_since != NOT_HELD;
}

static bool all_have_joined(const struct gates *gates)
{
	array_for_each (gate, &gates->list)
		if (gate->joined != gates->held_since)
			return false;
	return true;
}

static bool can_wait(const struct gates *gates)
{
	array_for_each (gauge, &gates->backend->gauges)
		if (gauge_read(gauge) >= NEARLY_FULL)
			return false;
	return capture_now() - gates->held_since < LONGEST_HOLD / 2;
}

/* False if no gate came in time. */
static bool await_arrival(struct gates *gates)
{
	struct timespec limit;

	clock_gettime(CLOCK_MONOTONIC, &limit);
	limit = timespec_of(limit.tv_sec * NS_PER_SECOND + limit.tv_nsec + PATIENCE);
	return TEMP_FAILURE_RETRY(sem_clockwait(&gates->arrivals, CLOCK_MONOTONIC, &limit)) == 0;
}

void gates_hold(struct gates *gates)
{
	if (gates->depth++)
		return;
	begin_hold(gates);
	while (sem_trywait(&gates->arrivals) == 0)
		continue;
	while (!all_have_joined(gates) && (await_arrival(gates) || can_wait(gates)))
		continue;
}

uint64_t gates_release(struct gates *gates)
{
	uint64_t hold = gates->held_since;
	eventfd_t calls;

	if (gates->depth > 1) {
		gates->depth--;
		return hold;
	}
	array_for_each (gate, &gates->list)
		gauge_follow(&gate->gauge, backend_gauge(gates->backend, gate->cpu));
	eventfd_read(gates->fd, &calls);
	gates->held_since = NOT_HELD;
	gates->depth = 0;
	return hold;
}

void gates_let_go(struct gates *gates)
{
	gates_hold(gates);
	gates_release(gates);
}

void gates_close(struct gates *gates)
{
	if (!gates)
		return;
	gates->closing = true;
	/* The name of a hold that has long run out, so that no other can begin. */
	gates->held_since = 1;
	eventfd_write(gates->fd, 1);
	array_for_each (gate, &gates->list) {
		cpu_set_t ours;

		/* It may be kept from its own CPU. */
		if (sched_getaffinity(0, sizeof ours, &ours) == 0)
			pthread_setaffinity_np(gate->thread, sizeof ours, &ours);
		pthread_join(gate->thread, NULL);
		gauge_close(&gate->gauge);
	}
	close_descriptor(&gates->fd);
	sem_destroy(&gates->arrivals);
	array_free(&gates->list);
	free(gates);
}
