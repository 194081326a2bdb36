/* What to try on the command line. The code that meets a failure words only its cause. */
#pragma once

#define ADVICE_SYMFS "decode with --symfs"
#define ADVICE_VMLINUX "With --vmlinux, all but the code that was patched will decode"
#define ADVICE_PERF "try: --backend perf"
#define ADVICE_SYSFS "try: --backend sysfs"
#define ADVICE_SYSFS_AS_ROOT "try, as root: --backend sysfs"
#define ADVICE_SYSFS_FOR_ALL_CPUS "--backend sysfs can trace them all"
#define ADVICE_CPUS "try: cstrace record --cpus %s"
#define ADVICE_SINK "CPU %d can use: --sink %s (%s)"
#define ADVICE_SMALLER_BUFFER "try a smaller --buffer-size"
#define ADVICE_NO_PIN "try --no-pin"
#define ADVICE_EVENTS "try: --events sched,syscalls,faults --call-graph fp"
#define ADVICE_WHOLE_PROCESS "try: --pid %d, and decode with --tid %d"
#define ADVICE_ONE_THREAD "record as root, or with --per-thread"
#define ADVICE_DAEMON                                                                              \
	"start one: sudo cstrace daemon --config FILE; or name its socket with --socket"
