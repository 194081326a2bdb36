/* SIGSTOP is the one signal that no thread can block. */
#include "capture/jit/breakpoints.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "capture/sideband/records.h"

#define X0_AND_X1 0x3
#define USER_REGISTERS 34 /* X0 to X30, SP, PC and PSTATE */
#define PC_INDEX 32

static struct error *connect_event(struct breakpoints *breakpoints, int tid, int fd)
{
	const struct f_owner_ex owner = { F_OWNER_TID, tid };

	if (!breakpoints->ring.control)
		TRY(ring_map(&breakpoints->ring, fd, getpagesize()));
	else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, *breakpoints->events.items) != 0)
		return error_errno("cannot join the breakpoints of thread %d", tid);
	if (fcntl(fd, F_SETOWN_EX, &owner) != 0 || fcntl(fd, F_SETSIG, SIGSTOP) != 0 ||
	    fcntl(fd, F_SETFL, O_ASYNC) != 0 || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
		return error_errno("cannot have a breakpoint stop thread %d", tid);
	return NULL;
}

struct error *breakpoints_add(struct breakpoints *breakpoints, int tid, uint64_t address)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_BREAKPOINT, 0);
	int fd;

	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_addr = address;
	attr.bp_len = HW_BREAKPOINT_LEN_4;
	attr.exclude_kernel = attr.exclude_hv = true;
	attr.sample_type |= PERF_SAMPLE_REGS_USER;
	attr.sample_regs_user = X0_AND_X1;
	TRY_ALLOC(array_reserve(&breakpoints->events, breakpoints->events.count + 1));
	TRY_ALLOC(array_push(&breakpoints->addresses, address));
	TRY(event_open(&attr, "breakpoint", tid, ANY_CPU, &fd));
	breakpoints->events.items[breakpoints->events.count++] = fd;
	return connect_event(breakpoints, tid, fd);
}

bool breakpoints_take_hit(struct breakpoints *breakpoints, union record_buffer *buffer,
			  struct hit *hit)
{
	for (uint64_t time = UNKNOWN_TIME; ring_is_older(&breakpoints->ring, &time);
	     time = UNKNOWN_TIME) {
		struct record record = ring_take(&breakpoints->ring, buffer);

		if (record.header->type != PERF_RECORD_SAMPLE)
			continue;

		struct reader fields = sample_fields(&record);

		read_u64(&fields); /* the registers' ABI */
		hit->address = RECORD_AS(sample_record, &record)->ip;
		hit->arguments[0] = read_u64(&fields);
		hit->arguments[1] = read_u64(&fields);
		return true;
	}
	return false;
}

static bool is_at_breakpoint(const struct breakpoints *breakpoints, int tid)
{
	uint64_t registers[USER_REGISTERS] = { 0 };
	struct iovec room = { registers, sizeof registers };

	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &room) != 0)
		return false;
	array_for_each (address, &breakpoints->addresses)
		if (*address == registers[PC_INDEX])
			return true;
	return false;
}

/*
 * After a hit the kernel turns the thread's breakpoints off until it has stepped one instruction.
 * PTRACE_CONT would cancel that step and leave them off for good, so we ask for the step ourselves.
 * The kernel then takes the trap as its own. We see it only if the step was not owed, or as the
 * entry to a signal handler, where it is owed still.
 */
void breakpoints_see_stop(const struct breakpoints *breakpoints, struct tracer_stop *stop)
{
	siginfo_t info = { 0 };

	if (stop->signal)
		ptrace(PTRACE_GETSIGINFO, stop->tid, NULL, &info);

	bool is_hit =
		stop->signal == SIGSTOP && (info.si_code == POLL_IN || info.si_code == SI_SIGIO);
	bool is_step = stop->signal == SIGTRAP &&
		       (info.si_code == TRAP_TRACE || info.si_code == TRAP_HWBKPT);
	bool enters_handler = stop->signal == SIGTRAP && info.si_code == SIGTRAP;

	if (is_hit || is_step || enters_handler)
		stop->signal = 0;
	stop->steps = enters_handler || is_at_breakpoint(breakpoints, stop->tid);
}

void breakpoints_close(struct breakpoints *breakpoints)
{
	ring_unmap(&breakpoints->ring);
	array_for_each (fd, &breakpoints->events)
		close(*fd);
	array_free(&breakpoints->events);
	array_free(&breakpoints->addresses);
}
