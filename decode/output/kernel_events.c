/* Words system calls, faults, sleeps and tracepoints. */
#include "decode/output/kernel_events.h"

#include <inttypes.h>

#include "common/text.h"
#include "decode/kernel/syscalls.h"
#include "decode/kernel/tracepoints.h"
#include "decode/output/format.h"

/* The values are arm64's, whatever the host is. */
#define ARM64_AT_FDCWD (-100)
#define FUTEX_COMMAND_MASK 0x7f
#define MAX_FIELD_TEXT 256
#define MAX_FIELD_ELEMENTS 16

struct flag {
	uint32_t bit;
	const char *name;
};

static const struct flag protections[] = { { 1, "READ" }, { 2, "WRITE" }, { 4, "EXEC" }, { 0 } };
static const struct flag map_flags[] = {
	{ 0x1, "SHARED" },     { 0x2, "PRIVATE" },      { 0x10, "FIXED" },
	{ 0x20, "ANONYMOUS" }, { 0x100, "GROWSDOWN" },  { 0x800, "DENYWRITE" },
	{ 0x2000, "LOCKED" },  { 0x4000, "NORESERVE" }, { 0x8000, "POPULATE" },
	{ 0x20000, "STACK" },  { 0x40000, "HUGETLB" },  { 0 },
};
static const struct flag futex_flags[] = { { 0x80, "PRIVATE" },
					   { 0x100, "CLOCK_REALTIME" },
					   { 0 } };
static const char *const futex_commands[] = {
	"WAIT",    "WAKE",      "FD",         "REQUEUE",     "CMP_REQUEUE", "WAKE_OP",
	"LOCK_PI", "UNLOCK_PI", "TRYLOCK_PI", "WAIT_BITSET", "WAKE_BITSET",
};

static void print_flags(FILE *out, uint32_t value, const struct flag *flags, const char *separator)
{
	for (; flags->name; flags++) {
		if (value & flags->bit) {
			fprintf(out, "%s%s", separator, flags->name);
			value &= ~flags->bit;
			separator = "|";
		}
	}
	if (value || !*separator)
		fprintf(out, "%s%#" PRIx32, separator, value);
}

static void print_argument(FILE *out, const struct syscall_argument *argument)
{
	uint64_t value = argument->value;

	if (argument->style == ARGUMENT_DIRECTORY && (int32_t)value == ARM64_AT_FDCWD) {
		fputs("AT_FDCWD", out);
	} else if (argument->style == ARGUMENT_FUTEX_OPERATION &&
		   (value & FUTEX_COMMAND_MASK) < COUNT_OF(futex_commands)) {
		fputs(futex_commands[value & FUTEX_COMMAND_MASK], out);
		print_flags(out, value & ~FUTEX_COMMAND_MASK, futex_flags, "|");
	} else if (argument->style == ARGUMENT_PROTECTION ||
		   argument->style == ARGUMENT_MAP_FLAGS) {
		print_flags(out, value,
			    argument->style == ARGUMENT_PROTECTION ? protections : map_flags, "");
	} else if (argument->style == ARGUMENT_MODE) {
		fprintf(out, "%#" PRIo32, (uint32_t)value);
	} else if (argument->style == ARGUMENT_HEX) {
		fprintf(out, "%#" PRIx64, value);
	} else {
		fprintf(out, "%" PRId64, syscall_argument_number(argument));
	}
}

/* The errors that arm64 has are numbered alike on every common host. */
static const char *error_name(const struct kernel_event *event)
{
	if (syscall_will_restart(event))
		return "ERESTART";
	return syscall_error(event) ? strerrorname_np(syscall_error(event)) : NULL;
}

static void print_syscall(FILE *out, const struct kernel_event *event)
{
	struct syscall_argument arguments[SYSCALL_ARGUMENT_COUNT];
	size_t count = syscall_arguments(event, arguments);

	fputs(event->name, out);
	if (strcmp(event->name, UNNAMED_SYSCALL) == 0)
		fprintf(out, "_%d", event->syscall.number);
	putc('(', out);
	for (size_t i = 0; i < count; i++) {
		fprintf(out, "%s%s: ", i ? ", " : "", arguments[i].name);
		print_argument(out, &arguments[i]);
	}
	putc(')', out);
	if (event->syscall.interrupted)
		fputs(", held for a drain", out);
	else if (error_name(event))
		fprintf(out, " = -%s", error_name(event));
	else if (event->syscall.returned && syscall_returns_address(event))
		fprintf(out, " = %#" PRIx64, (uint64_t)event->syscall.result);
	else if (event->syscall.returned)
		fprintf(out, " = %" PRId64, event->syscall.result);
}

/* A tracepoint's field in one sample. */
struct field_value {
	const struct tracepoint_field *field;
	const uint8_t *bytes;
	size_t count, size; /* of its elements */
	char text[MAX_FIELD_TEXT];
};

static bool read_value(const struct tracepoint_field *field, const struct sample *sample,
		       struct field_value *value)
{
	size_t size;

	value->field = field;
	value->bytes = field_bytes(field, sample, &size);
	if (!value->bytes || field->is_common)
		return false;
	value->size = field->is_array ? field->element_size : size;
	if (!value->size || value->size > sizeof(uint64_t))
		value->size = 1;
	value->count = MIN(size / value->size, MAX_FIELD_ELEMENTS);
	snprintf(value->text, sizeof value->text, "%.*s", field->is_string ? (int)size : 0,
		 value->bytes);
	return true;
}

static uint64_t element_of(const struct field_value *value, size_t index)
{
	return field_element(value->field, value->bytes + index * value->size, value->size);
}

/* A kernel address is no number for people, nor for JSON readers that use doubles. */
static bool is_address(const struct field_value *value, uint64_t element)
{
	return value->field->is_pointer || (!value->field->is_signed && element > INT64_MAX);
}

static void print_value(FILE *out, const struct field_value *value)
{
	if (value->field->is_string) {
		print_safely(out, value->text);
		return;
	}
	for (size_t i = 0; i < value->count; i++) {
		uint64_t element = element_of(value, i);

		if (i)
			putc(',', out);
		fprintf(out, is_address(value, element) ? "%#" PRIx64 : "%" PRId64, element);
	}
}

static void print_tracepoint(FILE *out, const struct kernel_event *event)
{
	struct field_value value;

	print_safely(out, event->name);
	array_for_each (field, &event->tracepoint.format->fields) {
		if (!read_value(field, event->sample, &value))
			continue;
		putc(' ', out);
		print_safely(out, field->name);
		putc('=', out);
		print_value(out, &value);
	}
}

static void print_sleep(FILE *out, const struct kernel_event *event)
{
	fputs(event->name, out);
	if (event->sleep.syscall)
		fprintf(out, " in %s", event->sleep.syscall);
	if (event->sleep.unfinished)
		fputs(" to the end", out);
	if (event->sleep.waker || event->sleep.woken_by_interrupt)
		fputs(event->sleep.waker ? ", woken by " : ", woken by an interrupt", out);
	if (event->sleep.waker)
		print_thread(out, event->sleep.waker);
}

void print_kernel_event(FILE *out, const struct kernel_event *event)
{
	switch (event->kind) {
	case KERNEL_EVENT_SYSCALL:
		print_syscall(out, event);
		break;
	case KERNEL_EVENT_FAULT:
		fputs(event->name, out);
		if (event->fault.address != UINT64_MAX)
			fprintf(out, " at %#" PRIx64, event->fault.address);
		break;
	case KERNEL_EVENT_SLEEP:
		print_sleep(out, event);
		break;
	case KERNEL_EVENT_TRACEPOINT:
		print_tracepoint(out, event);
		break;
	default:
		fprintf(out, "%s ", event->name);
		print_thread(out, event->child);
		break;
	}
}

const char *kernel_event_type(const struct kernel_event *event)
{
	static const char *const types[KERNEL_EVENT_KIND_COUNT] = { "syscall", "fault", "sleep",
								    "tracepoint", "fork" };

	return types[event->kind];
}

void json_thread(struct json *json, const struct thread *thread)
{
	json_id(json, "pid", thread->pid);
	json_id(json, "tid", thread->tid);
	json_string(json, "thread", thread->name);
}

static void json_other_thread(struct json *json, const char *key, const struct thread *thread)
{
	if (!thread) {
		json_null(json, key);
		return;
	}
	json_begin_object(json, key);
	json_thread(json, thread);
	json_end_object(json);
}

void json_sleep(struct json *json, const char *syscall, const struct thread *waker,
		bool by_interrupt)
{
	json_string(json, "syscall", syscall);
	json_other_thread(json, "waker", waker);
	json_bool(json, "woken_by_interrupt", by_interrupt);
}

static void json_syscall(struct json *json, const struct kernel_event *event)
{
	struct syscall_argument arguments[SYSCALL_ARGUMENT_COUNT];
	size_t count = syscall_arguments(event, arguments);

	json_int(json, "number", event->syscall.number);
	json_begin_object(json, "arguments");
	for (const struct syscall_argument *argument = arguments; argument < arguments + count;
	     argument++) {
		if (argument->style == ARGUMENT_HEX)
			json_address(json, argument->name, argument->value);
		else
			json_int(json, argument->name, syscall_argument_number(argument));
	}
	json_end_object(json);
	if (!event->syscall.returned)
		json_null(json, "result");
	else if (syscall_returns_address(event) && !syscall_error(event))
		json_address(json, "result", event->syscall.result);
	else
		json_int(json, "result", event->syscall.result);
	json_string(json, "error", error_name(event));
	json_bool(json, "held", event->syscall.interrupted);
}

static void json_value(struct json *json, const struct field_value *value)
{
	const char *key = value->field->name;
	bool is_list = value->field->is_array || value->count != 1;

	if (value->field->is_string) {
		json_string(json, key, value->text);
		return;
	}
	if (is_list)
		json_begin_array(json, TAKE(key));
	for (size_t i = 0; i < value->count; i++) {
		if (is_address(value, element_of(value, i)))
			json_address(json, key, element_of(value, i));
		else
			json_int(json, key, element_of(value, i));
	}
	if (is_list)
		json_end_array(json);
}

static void json_fields(struct json *json, const struct kernel_event *event)
{
	struct field_value value;

	json_begin_object(json, "fields");
	array_for_each (field, &event->tracepoint.format->fields)
		if (read_value(field, event->sample, &value))
			json_value(json, &value);
	json_end_object(json);
}

struct error *json_kernel_event(struct json *json, const struct walk *walk,
				const struct walk_event *event)
{
	const struct kernel_event *kernel = event->event;

	json_string(json, "name", kernel->name);
	json_time(json, "duration", kernel->duration);
	if (kernel->kind == KERNEL_EVENT_SYSCALL)
		json_syscall(json, kernel);
	else if (kernel->kind == KERNEL_EVENT_FAULT)
		json_known_address(json, "address", kernel->fault.address);
	else if (kernel->kind == KERNEL_EVENT_SLEEP)
		json_sleep(json, kernel->sleep.syscall, kernel->sleep.waker,
			   kernel->sleep.woken_by_interrupt);
	else if (kernel->kind == KERNEL_EVENT_TRACEPOINT)
		json_fields(json, kernel);
	else
		json_other_thread(json, "child", kernel->child);
	return json_stack(json, "stack", walk_tree(walk), event->stack);
}
