/* Keeping the findings. */
#include "capture/doctor/exam.h"

#include "common/text.h"
#include "common/units.h"

struct error *exam_find(struct exam *exam, enum verdict verdict, const char *format, ...)
{
	struct finding finding = { .check = exam->check, .verdict = verdict };

	TRY_ALLOC(array_reserve(&exam->diagnosis->findings, exam->diagnosis->findings.count + 1));
	finding.message = TEXT_OF_ARGUMENTS(format);
	TRY_ALLOC(finding.message && array_push(&exam->diagnosis->findings, finding));
	return NULL;
}

struct error *exam_fix(struct exam *exam, const char *format, ...)
{
	char *fix = TEXT_OF_ARGUMENTS(format);

	TRY_ALLOC(fix);
	array_last(&exam->diagnosis->findings)->fix = fix;
	return NULL;
}

enum verdict exam_severity(const struct exam *exam)
{
	return cpu_list_count(&exam->topology->traceable) ? VERDICT_WARNING : VERDICT_ERROR;
}

bool exam_is_clear(const struct exam *exam)
{
	const struct diagnosis *diagnosis = exam->diagnosis;

	return !diagnosis->findings.count || array_last(&diagnosis->findings)->check != exam->check;
}

struct cpu_list cpus_in_state(const struct topology *topology, enum cpu_state state)
{
	struct cpu_list cpus = { 0 };

	array_for_each (cpu, &topology->cpus)
		if (cpu->state == state)
			cpu_list_add(&cpus, cpu->number);
	return cpus;
}

struct cpus_text name_cpus(const struct cpu_list *cpus)
{
	struct cpus_text result;

	snprintf(result.text, sizeof result.text, "CPU%s %s", plural(cpu_list_count(cpus)),
		 cpu_list_format(cpus).text);
	return result;
}

bool diagnosis_is_good(const struct diagnosis *diagnosis)
{
	array_for_each (finding, &diagnosis->findings)
		if (finding->verdict == VERDICT_ERROR)
			return false;
	return true;
}

void diagnosis_drop_open_questions(struct diagnosis *diagnosis)
{
	size_t kept = 0;

	array_for_each (finding, &diagnosis->findings) {
		if (finding->check == CHECK_CONTEXT_IDS && finding->verdict == VERDICT_NOTE) {
			free(finding->message);
			free(finding->fix);
		} else {
			diagnosis->findings.items[kept++] = *finding;
		}
	}
	diagnosis->findings.count = kept;
}

void diagnosis_free(struct diagnosis *diagnosis)
{
	array_for_each (finding, &diagnosis->findings) {
		free(finding->message);
		free(finding->fix);
	}
	array_free(&diagnosis->findings);
	array_for_each (trace, &diagnosis->traces)
		packer_free(&trace->bytes);
	array_free(&diagnosis->traces);
}
