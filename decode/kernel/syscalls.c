/* Names a system call, and reads its arguments and result. The arguments' names follow the manual
 * pages. */
#include "decode/kernel/syscalls.h"

#include "common/reader.h"

#define MAX_ERRNO 4095
/* The kernel's own codes, from ERESTARTSYS to ERESTART_RESTARTBLOCK. */
#define FIRST_RESTART_ERRNO 512
#define LAST_RESTART_ERRNO 516

/* Up to Linux 6.12. */
/* clang-format off */
static const char *const names[] = {
	[0] = "io_setup", "io_destroy", "io_submit", "io_cancel", "io_getevents", "setxattr",
		"lsetxattr", "fsetxattr", "getxattr", "lgetxattr",
	[10] = "fgetxattr", "listxattr", "llistxattr", "flistxattr", "removexattr", "lremovexattr",
		"fremovexattr", "getcwd", "lookup_dcookie", "eventfd2",
	[20] = "epoll_create1", "epoll_ctl", "epoll_pwait", "dup", "dup3", "fcntl", "inotify_init1",
		"inotify_add_watch", "inotify_rm_watch", "ioctl",
	[30] = "ioprio_set", "ioprio_get", "flock", "mknodat", "mkdirat", "unlinkat", "symlinkat",
		"linkat", "renameat", "umount2",
	[40] = "mount", "pivot_root", "nfsservctl", "statfs", "fstatfs", "truncate", "ftruncate",
		"fallocate", "faccessat", "chdir",
	[50] = "fchdir", "chroot", "fchmod", "fchmodat", "fchownat", "fchown", "openat", "close",
		"vhangup", "pipe2",
	[60] = "quotactl", "getdents64", "lseek", "read", "write", "readv", "writev", "pread64",
		"pwrite64", "preadv",
	[70] = "pwritev", "sendfile", "pselect6", "ppoll", "signalfd4", "vmsplice", "splice", "tee",
		"readlinkat", "newfstatat",
	[80] = "fstat", "sync", "fsync", "fdatasync", "sync_file_range", "timerfd_create",
		"timerfd_settime", "timerfd_gettime", "utimensat", "acct",
	[90] = "capget", "capset", "personality", "exit", "exit_group", "waitid", "set_tid_address",
		"unshare", "futex", "set_robust_list",
	[100] = "get_robust_list", "nanosleep", "getitimer", "setitimer", "kexec_load",
		"init_module", "delete_module", "timer_create", "timer_gettime", "timer_getoverrun",
	[110] = "timer_settime", "timer_delete", "clock_settime", "clock_gettime", "clock_getres",
		"clock_nanosleep", "syslog", "ptrace", "sched_setparam", "sched_setscheduler",
	[120] = "sched_getscheduler", "sched_getparam", "sched_setaffinity", "sched_getaffinity",
		"sched_yield", "sched_get_priority_max", "sched_get_priority_min",
		"sched_rr_get_interval", "restart_syscall", "kill",
	[130] = "tkill", "tgkill", "sigaltstack", "rt_sigsuspend", "rt_sigaction", "rt_sigprocmask",
		"rt_sigpending", "rt_sigtimedwait", "rt_sigqueueinfo", "rt_sigreturn",
	[140] = "setpriority", "getpriority", "reboot", "setregid", "setgid", "setreuid", "setuid",
		"setresuid", "getresuid", "setresgid",
	[150] = "getresgid", "setfsuid", "setfsgid", "times", "setpgid", "getpgid", "getsid",
		"setsid", "getgroups", "setgroups",
	[160] = "uname", "sethostname", "setdomainname", "getrlimit", "setrlimit", "getrusage",
		"umask", "prctl", "getcpu", "gettimeofday",
	[170] = "settimeofday", "adjtimex", "getpid", "getppid", "getuid", "geteuid", "getgid",
		"getegid", "gettid", "sysinfo",
	[180] = "mq_open", "mq_unlink", "mq_timedsend", "mq_timedreceive", "mq_notify",
		"mq_getsetattr", "msgget", "msgctl", "msgrcv", "msgsnd",
	[190] = "semget", "semctl", "semtimedop", "semop", "shmget", "shmctl", "shmat", "shmdt",
		"socket", "socketpair",
	[200] = "bind", "listen", "accept", "connect", "getsockname", "getpeername", "sendto",
		"recvfrom", "setsockopt", "getsockopt",
	[210] = "shutdown", "sendmsg", "recvmsg", "readahead", "brk", "munmap", "mremap", "add_key",
		"request_key", "keyctl",
	[220] = "clone", "execve", "mmap", "fadvise64", "swapon", "swapoff", "mprotect", "msync",
		"mlock", "munlock",
	[230] = "mlockall", "munlockall", "mincore", "madvise", "remap_file_pages", "mbind",
		"get_mempolicy", "set_mempolicy", "migrate_pages", "move_pages",
	[240] = "rt_tgsigqueueinfo", "perf_event_open", "accept4", "recvmmsg",
	[260] = "wait4", "prlimit64", "fanotify_init", "fanotify_mark", "name_to_handle_at",
		"open_by_handle_at", "clock_adjtime", "syncfs", "setns", "sendmmsg",
	[270] = "process_vm_readv", "process_vm_writev", "kcmp", "finit_module", "sched_setattr",
		"sched_getattr", "renameat2", "seccomp", "getrandom", "memfd_create",
	[280] = "bpf", "execveat", "userfaultfd", "membarrier", "mlock2", "copy_file_range",
		"preadv2", "pwritev2", "pkey_mprotect", "pkey_alloc",
	[290] = "pkey_free", "statx", "io_pgetevents", "rseq", "kexec_file_load",
	[424] = "pidfd_send_signal", "io_uring_setup", "io_uring_enter", "io_uring_register",
		"open_tree", "move_mount",
	[430] = "fsopen", "fsconfig", "fsmount", "fspick", "pidfd_open", "clone3", "close_range",
		"openat2", "pidfd_getfd", "faccessat2",
	[440] = "process_madvise", "epoll_pwait2", "mount_setattr", "quotactl_fd",
		"landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self",
		"memfd_secret", "process_mrelease", "futex_waitv",
	[450] = "set_mempolicy_home_node", "cachestat", "fchmodat2", "map_shadow_stack",
		"futex_wake", "futex_wait", "futex_requeue", "statmount", "listmount",
		"lsm_get_self_attr",
	[460] = "lsm_set_self_attr", "lsm_list_modules", "mseal",
};
/* clang-format on */

const char *syscall_name(int number)
{
	return number >= 0 && (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}

/* Each argument is NAME:STYLE, with a letter of enum argument_style. */
static const struct {
	const char *name, *arguments;
} signatures[] = {
	{ "accept", "fd:d addr:x addrlen:x" },
	{ "accept4", "fd:d addr:x addrlen:x flags:x" },
	{ "bind", "fd:d addr:x addrlen:d" },
	{ "brk", "addr:x" },
	{ "clock_gettime", "clockid:d tp:x" },
	{ "clock_nanosleep", "clockid:d flags:x request:x remain:x" },
	{ "clone", "flags:x stack:x parent_tid:x tls:x child_tid:x" },
	{ "clone3", "args:x size:u" },
	{ "close", "fd:d" },
	{ "connect", "fd:d addr:x addrlen:d" },
	{ "dup", "oldfd:d" },
	{ "dup3", "oldfd:d newfd:d flags:x" },
	{ "epoll_ctl", "epfd:d op:d fd:d event:x" },
	{ "epoll_pwait", "epfd:d events:x maxevents:d timeout:d sigmask:x" },
	{ "execve", "pathname:x argv:x envp:x" },
	{ "exit", "status:d" },
	{ "exit_group", "status:d" },
	{ "faccessat", "dirfd:a pathname:x mode:o" },
	{ "fcntl", "fd:d cmd:d arg:x" },
	{ "fdatasync", "fd:d" },
	{ "fstat", "fd:d statbuf:x" },
	{ "fsync", "fd:d" },
	{ "ftruncate", "fd:d length:l" },
	{ "futex", "uaddr:x op:f val:d timeout:x" },
	{ "getdents64", "fd:d dirp:x count:u" },
	{ "getpid", "" },
	{ "getppid", "" },
	{ "getrandom", "buf:x buflen:u flags:x" },
	{ "gettid", "" },
	{ "getuid", "" },
	{ "ioctl", "fd:d request:x arg:x" },
	{ "kill", "pid:d sig:d" },
	{ "listen", "fd:d backlog:d" },
	{ "lseek", "fd:d offset:l whence:d" },
	{ "madvise", "addr:x length:u advice:d" },
	{ "mmap", "addr:x length:u prot:p flags:m fd:d offset:l" },
	{ "mprotect", "addr:x length:u prot:p" },
	{ "mremap", "old_address:x old_size:u new_size:u flags:x new_address:x" },
	{ "msync", "addr:x length:u flags:x" },
	{ "munmap", "addr:x length:u" },
	{ "nanosleep", "request:x remain:x" },
	{ "newfstatat", "dirfd:a pathname:x statbuf:x flags:x" },
	{ "openat", "dirfd:a pathname:x flags:x mode:o" },
	{ "pipe2", "pipefd:x flags:x" },
	{ "ppoll", "fds:x nfds:u timeout:x sigmask:x" },
	{ "prctl", "option:d arg2:x arg3:x" },
	{ "pread64", "fd:d buf:x count:u offset:l" },
	{ "prlimit64", "pid:d resource:d new_limit:x old_limit:x" },
	{ "pselect6", "nfds:d readfds:x writefds:x exceptfds:x timeout:x" },
	{ "pwrite64", "fd:d buf:x count:u offset:l" },
	{ "read", "fd:d buf:x count:u" },
	{ "readlinkat", "dirfd:a pathname:x buf:x bufsiz:u" },
	{ "readv", "fd:d iov:x iovcnt:d" },
	{ "recvfrom", "fd:d buf:x len:u flags:x addr:x addrlen:x" },
	{ "recvmsg", "fd:d msg:x flags:x" },
	{ "restart_syscall", "" },
	{ "rseq", "rseq:x len:u flags:x sig:x" },
	{ "rt_sigaction", "signum:d act:x oldact:x" },
	{ "rt_sigprocmask", "how:d set:x oldset:x" },
	{ "rt_sigreturn", "" },
	{ "sched_getaffinity", "pid:d cpusetsize:u mask:x" },
	{ "sched_setaffinity", "pid:d cpusetsize:u mask:x" },
	{ "sched_yield", "" },
	{ "sendmsg", "fd:d msg:x flags:x" },
	{ "sendto", "fd:d buf:x len:u flags:x addr:x addrlen:d" },
	{ "set_robust_list", "head:x len:u" },
	{ "set_tid_address", "tidptr:x" },
	{ "socket", "domain:d type:x protocol:d" },
	{ "tgkill", "tgid:d tid:d sig:d" },
	{ "unlinkat", "dirfd:a pathname:x flags:x" },
	{ "wait4", "pid:d wstatus:x options:x rusage:x" },
	{ "write", "fd:d buf:x count:u" },
	{ "writev", "fd:d iov:x iovcnt:d" },
};

#define UNNAMED_ARGUMENTS "arg0:x arg1:x arg2:x arg3:x arg4:x arg5:x"

static const char *signature_of(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(signatures); i++)
		if (strcmp(signatures[i].name, name) == 0)
			return signatures[i].arguments;
	return UNNAMED_ARGUMENTS;
}

uint64_t syscall_argument(const struct kernel_event *event, size_t index)
{
	if (!event->syscall.arguments)
		return 0;
	struct reader reader = reader_of(event->syscall.arguments + index * sizeof(uint64_t),
					 sizeof(uint64_t), "", 0);

	return read_u64(&reader);
}

size_t syscall_arguments(const struct kernel_event *event,
			 struct syscall_argument arguments[SYSCALL_ARGUMENT_COUNT])
{
	const char *next = event->syscall.arguments ? signature_of(event->name) : "";
	size_t count = 0;

	for (const char *colon; (colon = strchr(next, ':')); count++) {
		struct syscall_argument *argument = &arguments[count];

		snprintf(argument->name, sizeof argument->name, "%.*s", (int)(colon - next), next);
		argument->style = (unsigned char)colon[1];
		argument->value = syscall_argument(event, count);
		next = colon + 2 + (colon[2] == ' ');
	}
	return count;
}

int syscall_error(const struct kernel_event *event)
{
	int64_t result = event->syscall.result;

	/* What rt_sigreturn "returns" is the X0 of the code that the signal interrupted. */
	if (!event->syscall.returned || event->syscall.number == SYSCALL_RT_SIGRETURN)
		return 0;
	return result < 0 && result >= -MAX_ERRNO ? -result : 0;
}

bool syscall_will_restart(const struct kernel_event *event)
{
	int error = syscall_error(event);

	return error >= FIRST_RESTART_ERRNO && error <= LAST_RESTART_ERRNO;
}

bool syscall_returns_address(const struct kernel_event *event)
{
	int number = event->syscall.number;

	return number == SYSCALL_MMAP || number == SYSCALL_MREMAP || number == SYSCALL_BRK;
}

bool syscall_bytes(const struct kernel_event *event, uint64_t *bytes)
{
	if (event->syscall.number != SYSCALL_MMAP && event->syscall.number != SYSCALL_MUNMAP)
		return false;
	*bytes = syscall_error(event) ? 0 : syscall_argument(event, 1);
	return true;
}

int64_t syscall_argument_number(const struct syscall_argument *argument)
{
	bool is_wide = argument->style == ARGUMENT_LONG || argument->style == ARGUMENT_SIZE ||
		       argument->style == ARGUMENT_HEX;

	return is_wide ? (int64_t)argument->value : (int32_t)argument->value;
}
