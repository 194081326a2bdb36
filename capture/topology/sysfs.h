/*
 * The small files of /sys and /proc. Each function takes a `folder` and a `name` below it.
 * The folder is a device's path, or the root: SYSTEM_ROOT, or a tree that a test built.
 */
#pragma once

#include <limits.h>

#include "common/array.h"
#include "common/cpu_list.h"

#define SYSTEM_ROOT ""

/* Below the root. */
#define CORESIGHT_BUS "sys/bus/coresight"
#define CORESIGHT_DEVICES CORESIGHT_BUS "/devices"
#define CS_ETM_PMU "sys/bus/event_source/devices/cs_etm"
#define STROBING_PARAMETERS "sys/kernel/config/cs-syscfg/features/strobing/params"
#define CPU_DEVICES "sys/devices/system/cpu"
#define DEVICE_TREE "sys/firmware/devicetree/base"

/* Returned by value, so that it can be used inside a call. Too long a path names no file. */
struct sysfs_path {
	char text[PATH_MAX];
};

/* "FOLDER/NAME". */
struct sysfs_path sysfs_path(const char *folder, const char *name_format, ...) PRINTF_LIKE(2, 3);

/* With every link followed; "" if there is no such file. */
struct sysfs_path sysfs_resolve(const char *folder, const char *name);

bool sysfs_exists(const char *folder, const char *name);

/* An attribute's first line; "" if it cannot be read. */
struct sysfs_line {
	char text[256];
};

struct sysfs_line sysfs_line(const char *folder, const char *name);

/* The whole text, without its last line break. The caller frees it. */
MUST_CHECK struct error *sysfs_read_text(const char *folder, const char *name, char **text);

/* Decimal, or hexadecimal after 0x. A negative number wraps around. */
MUST_CHECK struct error *sysfs_read_number(const char *folder, const char *name, uint64_t *number);

/* The same, for a file that may be missing or unreadable. */
int64_t sysfs_number_or(const char *folder, const char *name, int64_t fallback);

MUST_CHECK struct error *sysfs_read_cpus(const char *folder, const char *name,
					 struct cpu_list *cpus);

/* One write, to a file that must exist. The error's `number` is the driver's answer. */
MUST_CHECK struct error *sysfs_write(const char *folder, const char *name, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Writes a line, and waits a while if that is busy: the kernel is late to free a closed event. */
MUST_CHECK struct error *sysfs_write_when_free(const char *folder, const char *name,
					       const char *value);

struct sysfs_names {
	char **items; /* as in array.h */
	size_t count, capacity;
};

/* A folder's entries, with etm2 before etm10. A missing folder has none. */
MUST_CHECK struct error *sysfs_list(const char *folder, const char *name,
				    struct sysfs_names *names);

#define AUTO_NAMES CLEANUP(sysfs_names_free)
void sysfs_names_free(struct sysfs_names *names);

/* The 3 of "cpu3", given "cpu". UNKNOWN_ID for any other name. */
int sysfs_name_index(const char *name, const char *prefix);

/* What follows "KEY" on its line of a file such as /proc/meminfo, or `fallback`. */
int64_t proc_number_or(const char *root, const char *file, const char *key, int base,
		       int64_t fallback);
