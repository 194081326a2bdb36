/* The doctor's findings, and what the checks that make them share. */
#pragma once

#include "capture/doctor/firmware.h"
#include "capture/doctor/kernel.h"
#include "common/packer.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE,    /* worth knowing; nothing is wrong */
	VERDICT_WARNING, /* some recordings will fail, or tell less */
	VERDICT_ERROR,   /* none will work */
};

/* In the order of the report, in which causes come before their effects. */
enum check {
	CHECK_HARDWARE,
	CHECK_KERNEL,
	CHECK_DEVICE_TREE,
	CHECK_PATHS,
	CHECK_AUTHENTICATION,
	CHECK_CPUS,
	CHECK_PERMISSIONS,
	CHECK_LOCKED_MEMORY,
	CHECK_SINKS,
	CHECK_BUFFER,
	CHECK_TRACE_IDS,
	CHECK_CONTEXT_IDS,
	CHECK_TIMESTAMPS,
	CHECK_IDLE,
	CHECK_SELF_TEST,
};

struct finding {
	enum check check;
	enum verdict verdict;
	char *message;
	char *fix; /* or NULL */
};

/* What a sink delivered in the self-test. */
struct trial_trace {
	const struct sink *sink;
	int cpu;
	struct packer bytes;
};

/* A zeroed one is empty. */
struct diagnosis {
	ARRAY(struct finding) findings;
	ARRAY(struct trial_trace) traces; /* only those that show no other program */
};

/* Removes the notes that say what only a self-test can tell. */
void diagnosis_drop_open_questions(struct diagnosis *diagnosis);

/* True if no finding is an error. */
bool diagnosis_is_good(const struct diagnosis *diagnosis);

#define AUTO_DIAGNOSIS CLEANUP(diagnosis_free)
void diagnosis_free(struct diagnosis *diagnosis);

struct exam {
	const char *root;
	const struct topology *topology;
	struct firmware firmware;
	struct running_kernel kernel;
	struct diagnosis *diagnosis;
	enum check check; /* under way */
};

/* Adds a finding to the check under way. */
MUST_CHECK struct error *exam_find(struct exam *exam, enum verdict verdict, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Gives the last finding its fix. */
MUST_CHECK struct error *exam_fix(struct exam *exam, const char *format, ...) PRINTF_LIKE(2, 3);

/* For a fault that stops some CPUs: an error when no other is left. */
enum verdict exam_severity(const struct exam *exam);

/* True while the check under way has found nothing. */
bool exam_is_clear(const struct exam *exam);

struct cpu_list cpus_in_state(const struct topology *topology, enum cpu_state state);

/* "CPU 3", "CPUs 0,3-5". */
struct cpus_text {
	char text[sizeof "CPUs " + sizeof(struct cpu_list_text)];
};

struct cpus_text name_cpus(const struct cpu_list *cpus);

typedef struct error *check_function(struct exam *exam);

check_function check_kernel, check_device_tree, check_paths, check_authentication, check_cpus,
	check_permissions, check_locked_memory, check_sinks, check_buffer, check_trace_ids,
	check_context_ids, check_timestamps, check_idle;
