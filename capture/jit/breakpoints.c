/* The kernel steps over each by itself. SIGSTOP is the one signal that no thread can block. */
#include "capture/jit/breakpoints.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>

#include "capture/sideband/records.h"

#define X0_AND_X1 0x3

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

bool is_breakpoint_signal(int tid, int signal)
{
	siginfo_t info;

	return signal == SIGSTOP && ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 &&
	       (info.si_code == POLL_IN || info.si_code == SI_SIGIO);
}

void breakpoints_close(struct breakpoints *breakpoints)
{
	ring_unmap(&breakpoints->ring);
	array_for_each (fd, &breakpoints->events)
		close(*fd);
	array_free(&breakpoints->events);
}
