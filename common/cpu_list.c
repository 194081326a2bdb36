/* Parsing and printing CPU lists. */
#include "common/cpu_list.h"

#include <ctype.h>

#include "common/text.h"

bool cpu_list_has(const struct cpu_list *list, int cpu)
{
	return cpu >= 0 && cpu < MAX_CPUS && list->bits[cpu / 64] >> cpu % 64 & 1;
}

void cpu_list_add(struct cpu_list *list, int cpu)
{
	if (cpu >= 0 && cpu < MAX_CPUS)
		list->bits[cpu / 64] |= 1ULL << cpu % 64;
}

void cpu_list_remove(struct cpu_list *list, int cpu)
{
	if (cpu_list_has(list, cpu))
		list->bits[cpu / 64] ^= 1ULL << cpu % 64;
}

int cpu_list_count(const struct cpu_list *list)
{
	int count = 0;

	for (size_t i = 0; i < COUNT_OF(list->bits); i++)
		count += __builtin_popcountll(list->bits[i]);
	return count;
}

int cpu_list_next(const struct cpu_list *list, int cpu)
{
	for (cpu++; cpu < MAX_CPUS; cpu = (cpu | 63) + 1) {
		uint64_t rest = list->bits[cpu / 64] >> cpu % 64;

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

/* The CPU at `*at`, or -1. */
static int parse_cpu(const char **at)
{
	const char *start = skip_blanks(*at);
	char *end;

	if (!isdigit((unsigned char)*start))
		return -1;
	unsigned long cpu = strtoul(start, &end, 10);

	*at = skip_blanks(end);
	return cpu < MAX_CPUS ? (int)cpu : -1;
}

/* Word processors and web pages turn the hyphen into an en dash. */
static bool skip_dash(const char **at)
{
	static const char *const dashes[] = { "-", "\xe2\x80\x93", ".." };

	for (size_t i = 0; i < COUNT_OF(dashes); i++) {
		if (strncmp(*at, dashes[i], strlen(dashes[i])) == 0) {
			*at += strlen(dashes[i]);
			return true;
		}
	}
	return false;
}

/* A comma at the end is refused: it is what the shell leaves of an unquoted "0, 3". */
struct error *cpu_list_parse(const char *text, struct cpu_list *list)
{
	const char *at = skip_blanks(text);

	*list = (struct cpu_list){ 0 };
	for (bool more = *at; more; more = *at, at += *at == ',') {
		int first = parse_cpu(&at), last = skip_dash(&at) ? parse_cpu(&at) : first;

		if (first < 0 || last < first)
			return error_usage("'%s' is not a list of CPUs below %d, such as 0,3-5",
					   text, MAX_CPUS);
		while (first <= last)
			cpu_list_add(list, first++);
	}
	return NULL;
}

struct cpu_list_text cpu_list_format(const struct cpu_list *list)
{
	struct cpu_list_text result = { "none" };
	size_t used = 0;

	cpu_list_for_each (cpu, list) {
		bool follows = cpu_list_has(list, cpu - 1);

		if (follows && cpu_list_has(list, cpu + 1))
			continue;
		const char *separator = follows ? "-" : ",";

		used += snprintf(result.text + used, sizeof result.text - used, "%s%d",
				 used ? separator : "", cpu);
	}
	return result;
}
