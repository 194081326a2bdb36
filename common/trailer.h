/*
 * The trailer: what cstrace adds to a perf.data file, after perf's last section.
 *
 *   header   TRAILER_MAGIC, u32 version, u32 0
 *   entries  u32 tag, u32 0, u64 size, then `size` bytes padded to a multiple of 8
 *   footer   u64 the header's offset in the file, TRAILER_MAGIC
 *
 * While recording, the header and the entries grow in FILE.part, whose last entry may be cut.
 * Numbers are little-endian, strings end with a NUL, and times are on the sideband's clock.
 * A reader skips unknown tags, and bytes after the fields that it knows.
 */
#pragma once

#define TRAILER_MAGIC "CSTRACE\x1a"
#define TRAILER_MAGIC_SIZE 8
#define TRAILER_VERSION 1
#define TRAILER_HEADER_SIZE 16
#define TRAILER_ENTRY_HEADER_SIZE 16
#define TRAILER_FOOTER_SIZE 16
#define TRAILER_ALIGN 8
#define TRAILER_PART_SUFFIX ".part"

enum trailer_tag {
	/* An entry whose content is still being copied, or could not be. A reader skips it. */
	TRAILER_UNFINISHED = 0,
	/* string key, string value: "recorder", "command", "backend", "kernel", "trigger"... */
	TRAILER_FACT = 1,
	/* u32 cpu, u32 trailer_cpu_flags, string core, string sink ("" if not traced) */
	TRAILER_CPU = 2,
	/* u32 pid, u32 trailer_target_flags: the process that the user asked for */
	TRAILER_TARGET = 3,
	/*
	 * u32 device major, u32 minor, u64 inode (as in the MMAP2 records that it serves), u32
	 * build ID size, 20 bytes build ID, u64 content size, string path, the content. A file that
	 * is only named has no content. The vDSO's path is "[vdso]".
	 */
	TRAILER_CODE = 4,
	/* u64 address, u64 content size, string "[kernel]" or "[MODULE]", the live text */
	TRAILER_KERNEL_TEXT = 5,
	/* the text of /proc/kallsyms */
	TRAILER_KERNEL_SYMBOLS = 6,
	/* u64 CNTVCT_EL0, u64 time, u64 CNTFRQ_EL0 */
	TRAILER_CLOCK_PAIR = 7,
	/*
	 * u64 start, u64 end, u32 cpu (all ones: every traced CPU), u32 trailer_loss_cause.
	 * Whatever ran there in that time may be missing from the trace.
	 */
	TRAILER_LOSS = 8,
	/* u64 start, u64 end: the traced CPUs, or with no gate the target, were held still */
	TRAILER_PAUSE = 9,
	/* the bytes of perf's tracing-data section, which a killed recording lacks */
	TRAILER_TRACING_DATA = 10,
	/*
	 * u64 start, u64 end: the trace of the next AUX record in the file was made between these
	 * times. There is one for each AUX record, or none at all.
	 */
	TRAILER_CHUNK_SPAN = 11,
	/* string: one --filter as given. Code outside the filters is missing on purpose. */
	TRAILER_FILTER = 12,
	/* string: something that the recorder told its user, and a reader should hear too */
	TRAILER_NOTE = 13,
	/*
	 * u32 pid, u32 tid, u32 cpu: a thread of the recorder that holds this CPU for each drain,
	 * and preempts it briefly in between. With all ones for the CPU, the thread that drains.
	 */
	TRAILER_GATE = 14,
	/* u64 start, u64 end: the trace was on. Given any, other time is skipped on purpose. */
	TRAILER_WINDOW = 15,
	/* u64 ticks, u64 earliest, u64 latest: the timestamps had that value between these times */
	TRAILER_CLOCK_SAMPLE = 20,
	/*
	 * u64 time, u32 tid, u32 stack size, u64 X0 to X30, SP and PC, the stack from SP upward:
	 * the user state of a thread that was in the kernel then
	 */
	TRAILER_STACK_COPY = 24,
	/*
	 * u64 time, u32 pid, u32 tid (all ones if unknown), u32 signal, u32 its si_code, u32
	 * trailer_signal_flags. A stack copy with the same time and thread was made for it.
	 */
	TRAILER_SIGNAL = 25,
	/*
	 * u64 time, u32 pid, u32 trailer_jit_flags, u64 address, u64 size, the code that the
	 * process has there from then on. With a size of 0, none of its copies holds any longer.
	 */
	TRAILER_JIT_CODE = 28,
	/* u64 time (0 if unknown), u32 pid, u32 0, u64 address, u64 size, string: names such code
	 */
	TRAILER_JIT_NAME = 29,
};

/* The keys of facts that are there only if true. A reader's advice goes by them. */
#define FACT_FIXED_BUFFER "buffer"
#define FACT_PAUSED_DRAINS "drains"

enum trailer_cpu_flags {
	TRAILER_CPU_TRACEABLE = 1 << 0,
	TRAILER_CPU_TRACED = 1 << 1,
};

enum trailer_target_flags {
	TRAILER_TARGET_FIRST_THREAD = 1 << 0, /* no other thread, and no child */
	TRAILER_TARGET_ONLY = 1 << 1,         /* hide other processes; unset for --cpus and -a */
};

enum trailer_signal_flags {
	TRAILER_SIGNAL_HAS_HANDLER = 1 << 0,
};

enum trailer_jit_flags {
	TRAILER_JIT_FUNCTION = 1 << 0, /* the program flushed just this range */
	TRAILER_JIT_PATCH =
		1 << 1, /* a few words of an earlier copy with this range have changed */
};

enum trailer_loss_cause {
	TRAILER_LOSS_DRAIN = 1,     /* the sink was stopped to be emptied */
	TRAILER_LOSS_SINK_BUSY = 2, /* another user held the sink */
	TRAILER_LOSS_HOTPLUG = 3,   /* the CPU came online, and was not traced yet */
	TRAILER_LOSS_WRITE = 4,     /* the trace could not be stored */
	TRAILER_LOSS_OVERLAP = 5,   /* threads' own events shared a sink: an unknown part is lost */
	TRAILER_LOSS_RING_FULL = 6, /* a TRBE stopped, as its ring had not been read in time */
};
