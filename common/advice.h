/*
 * All that the library code says about the command line. The code that meets a problem words its
 * cause, and takes the fix from here, so that it knows no flag. These are macros so that they can
 * be joined to a cause, and checked as formats, by the compiler.
 */
#pragma once

/* The option that gave a value, for messages about that value. */
#define FLAG_IMAGE "--image"
#define FLAG_SYMFS "--symfs"
#define FLAG_VMLINUX "--vmlinux"
#define FLAG_DEBUGINFOD "--debuginfod"
#define FLAG_BUFFER "--buffer"
#define FLAG_PROTOCOL "--protocol"
#define FLAG_FRAMING "--framing"
#define FLAG_REGISTER "--register"
#define FLAG_ALL_PROCESSES "--all-processes"
#define FLAG_COLLAPSE "--collapse"
#define FLAG_SWITCH_ON "--switch-on"
#define FLAG_SWITCH_OFF "--switch-off"

/* On the board. */
#define FLAG_PAUSE "--pause-to-drain"
#define ADVICE_KEEP_ALL "keep all of it with " FLAG_PAUSE
#define ADVICE_MORE_BUFFER "a larger --buffer-size"
#define ADVICE_FILTER "a --filter"
#define ADVICE_DEVICE_TREE                                                                         \
	"on this kernel only the device tree's arm,buffer-size changes it, as cstrace's overlay jetson-tx2-l4t-etr-16m.dtso does for a TX2"
#define ADVICE_REAL_TIME "run as root, or raise ulimit -r"
#define ADVICE_PTRACE                                                                              \
	"--jit and a --filter for code that is yet to be loaded need ptrace, as does " FLAG_PAUSE  \
	" without real-time priority; leave the debugger, or run as root"
#define ADVICE_NO_STACK_COPY "--stack-copy 0 does without them"
#define ADVICE_SYMFS "decode with --symfs"
#define ADVICE_VMLINUX "With --vmlinux, all but the code that was patched will decode"
#define ADVICE_PERF "try: --backend perf"
#define ADVICE_SYSFS "try: --backend sysfs"
#define ADVICE_SYSFS_AS_ROOT "try, as root: --backend sysfs"
#define ADVICE_SYSFS_FOR_ALL_CPUS "--backend sysfs can trace them all"
#define ADVICE_CPUS "try: cstrace record --cpus %s"
#define ADVICE_SINK "CPU %d can use: --sink %s (%s)"
#define ADVICE_SMALLER_BUFFER "try a smaller --buffer-size"
#define ADVICE_SAVE_BOARD "on the board, make one with: sudo cstrace doctor --save FILE"
#define ADVICE_FEWER_TIMESTAMPS "try --backend sysfs, or --no-timestamps"
#define ADVICE_FEWER_TIMESTAMPS_AS_ROOT "record as root, or with --no-timestamps"
#define ADVICE_NO_PIN "try --no-pin"
#define ADVICE_ATTACH "to trace it: cstrace record --pid %d"
#define ADVICE_EVENTS "try: --events sched,syscalls,faults --call-graph fp"
#define ADVICE_WHOLE_PROCESS "try: --pid %d, and decode with --tid %d"
#define ADVICE_ONE_THREAD "record as root, or with --per-thread"
#define ADVICE_DAEMON                                                                              \
	"start one: sudo cstrace daemon --config FILE; or name its socket with --socket"

/* Recording it another way. */
#define ADVICE_MORE_HISTORY "for more history, raise --buffer-size"
#define ADVICE_LARGER_BUFFER "record with a larger --buffer-size"
#define ADVICE_LARGER_BUFFER_OR_PAUSE "record with a larger --buffer-size, or with --pause-to-drain"
#define ADVICE_PAUSE "record with --pause-to-drain"
#define ADVICE_LARGER_SINK "for more history, give the sink a larger buffer in the device tree"
#define ADVICE_END_CLEANLY "end it with Ctrl-C or SIGTERM, and leave it room on the disk"
#define ADVICE_OWN_RECORDER "'cstrace record' takes timestamps by default"
#define ADVICE_START_COUNTER "on the board, 'cstrace doctor' checks their counter"
#define ADVICE_TIMESTAMPS "record without --no-timestamps"
#define ADVICE_FREE_THE_SINK                                                                       \
	"stop the other user of the sink (cstrace doctor names it), or raise --buffer-size"
#define ADVICE_TRACE_LESS "trace less: fewer CPUs, a --filter, no cycle counts"
#define ADVICE_TRACE_THE_CPU "add it to --cpus"
#define ADVICE_PIN "record without --no-pin, or pin it with taskset"
#define ADVICE_RECORD_EVENTS "record them with: cstrace record --events %s"

/* Finding the code. */
#define ADVICE_FIND_FILE "pass --symfs or --image"
#define ADVICE_FIND_BUILD "pass --symfs or --image with the build that ran"
#define ADVICE_COPY_TO_SYMFS "copy it under the --symfs folder, or pass --image"
#define ADVICE_RIGHT_BINARY "pass the binary that really ran, with --image or --symfs"
#define ADVICE_WHOLE_FILE "pass the whole file with --image"
#define ADVICE_PASS_PROGRAM "pass the program with --image"
#define ADVICE_PLACE_CODE "pass the code with --image FILE@ADDRESS"
#define ADVICE_PLACE_FILE "pass --image %s@ADDRESS"
#define ADVICE_TRY_PLACING "try: --image %s@ADDRESS"
#define ADVICE_TRY_IMAGE "try: pass --image FILE[@ADDRESS]"
#define ADVICE_COPY_OF_VDSO "the kernel provides it; pass a copy with --image FILE@ADDRESS"
#define ADVICE_ADD_DUMP "add it to the snapshot, or pass --image FILE@ADDRESS"
#define ADVICE_JIT "record with --jit"
#define ADVICE_MORE_CODE "raise --embed-limit"
#define ADVICE_ONE_FILE "for one file, pass --image %s"
#define ADVICE_FILE_IS_CODE "name the recording, and pass this file with --image"
#define ADVICE_NOT_DEBUG_FILE "give the program itself; a separate debug file is found by --symfs"

/* Finding the kernel's code. */
#define ADVICE_KERNEL_CODE "pass --vmlinux, or record with --kernel"
#define ADVICE_FIND_KERNEL "pass its --vmlinux, or record with cstrace record --kernel"
#define ADVICE_PLACE_KERNEL "with KASLR, pass --image %s@ADDRESS_OF_TEXT"
#define ADVICE_PATCHED_KERNEL                                                                      \
	"the kernel patches its own text; record with --kernel, which stores it"
#define ADVICE_LIVE_MODULE "record with cstrace record --kernel, which stores the live code"
#define ADVICE_LIVE_KERNEL "cstrace record --kernel stores the live code"

/* Finding source lines. */
#define ADVICE_LINES_OF_LISTING "build with -g, or pass --symfs with the debug files"
#define ADVICE_LINES_OF_REPORT "build it with -g, or pass --symfs DIR for its debug files"
#define ADVICE_LINES_OF_BINARY "build it with -g, or pass its debug file with --symfs"

/* Reading snapshots and bare dumps. */
#define ADVICE_TRY_BUFFER "try: --buffer %s"
#define ADVICE_OTHER_PROTOCOL "for a dump of another protocol, try: --protocol etm3|ptm|stm|itm"
#define ADVICE_TRBE_PROTOCOL "from a TRBE, it needs --protocol ete"
#define ADVICE_RETURN_STACK "pass --register TRCCONFIGR=0x18c0; if it was off, check the --image"
#define ADVICE_DETECT_FRAMING "try: leave out --framing, to have it detected"

/* Seeing more, or less. */
#define ADVICE_ALL_PROCESSES "--all-processes shows other processes"
#define ADVICE_ALL_IN_JSON "--json lists all"
#define ADVICE_ALL_ROWS "--limit 0 shows all"
#define ADVICE_NO_TIME_FILTER "leave out --time"
#define ADVICE_FEWER_STACKS "narrow with --tid or --time"
#define ADVICE_FEWER_SOURCES "choose some with --cpus"
#define ADVICE_FEWER_TIMED_SLICES "narrow it with --time or --tid, or raise --max-slices"
#define ADVICE_FEWER_SLICES "narrow it with --switch-on, or raise --max-slices"
#define ADVICE_CHOOSE_BINARY "--binary chooses another"
#define ADVICE_CHOOSE_SPACE "--pid or --time chooses whose code is kept"
#define ADVICE_EVENTS_VIEW "try: cstrace decode --view events"
#define ADVICE_PACKETS_VIEW "try: cstrace decode --view packets"

/* Looking at one call. Each command takes the input, and the function or call follows it. */
#define ADVICE_LIST_FUNCTIONS                                                                      \
	"'cstrace report' lists those that did; an inlined function is not one"
#define ADVICE_LIST_CALLS "'cstrace report --view latency' numbers the slowest calls"
#define ADVICE_DIFF_CALLS "cstrace diff %s --function "
#define ADVICE_SHOW_CALL "cstrace decode %s --call "
#define ADVICE_BY_INSTRUCTIONS "--weight instructions"
#define ADVICE_START_AT_TIME "start there with --time"
