/*
 * The newest drivers take an exponent. Those before have only the `autofdo` configuration, whose
 * window counter is the very one that asks for timestamps. With a period of 0 its second counter
 * stays at zero, which is when it traces, so it then changes nothing else.
 */
#include "capture/backend/pacing.h"

#include "capture/backend/unit_reset.h"
#include "capture/backend/unit_settings.h"
#include "common/advice.h"

#define TIMESTAMP_EXPONENT 13 /* gives 2 to the 12th, as TIMESTAMP_CYCLES */
#define CONFIG_ID_SHIFT 32

static struct error *set_strobing(const char *folder, unsigned window)
{
	TRY(sysfs_write_when_free(folder, "period/value", "0"));
	return sysfs_write(folder, "window/value", "%u\n", window);
}

static struct error *borrow_strobing(const struct plan *plan, struct claim *claim,
				     struct pacing *pacing)
{
	struct sysfs_path folder = sysfs_path(plan->topology->root, STROBING_PARAMETERS);
	struct sysfs_line window = sysfs_line(folder.text, "window/value");
	uint64_t config2 = (uint64_t)plan->topology->pmu.strobing_id << CONFIG_ID_SHIFT;

	/* This is refused while another recorder uses the configuration. */
	TRY(sysfs_write_when_free(folder.text, "window/value", window.text));
	TRY(claim_keep_value(claim, folder.text, "window/value"));
	TRY(claim_keep_value(claim, folder.text, "period/value"));
	array_for_each (planned, &plan->cpus)
		TRY(unit_keep_strobing(claim, planned->cpu->unit));
	/* The driver keeps what the last user left in the second counter. Short windows end that.
	 */
	TRY(set_strobing(folder.text, 1));
	TRY(units_run_briefly(plan, &plan->traced, config2));
	TRY(set_strobing(folder.text, TIMESTAMP_CYCLES));
	pacing->config2 = config2;
	return NULL;
}

struct error *pacing_set_up(const struct plan *plan, struct claim *claim, struct notes *notes,
			    struct pacing *pacing)
{
	const struct pmu_format *format = pmu_format(&plan->topology->pmu, "timestamp");

	if (plan->request.backend != BACKEND_PERF || plan_pacing(plan) == PACING_NOT_NEEDED)
		return NULL;
	if (plan_pacing(plan) == PACING_BY_EXPONENT) {
		pacing->config = (uint64_t)TIMESTAMP_EXPONENT << format->shift;
		return NULL;
	}
	if (plan_pacing(plan) == PACING_BY_STROBING && claim)
		error_free(borrow_strobing(plan, claim, pacing));
	return pacing->config2
		       ? NULL
		       : notes_add(notes,
				   "this kernel's perf interface asks for a timestamp at every "
				   "cycle, which can take most of the trace; %s",
				   claim ? ADVICE_FEWER_TIMESTAMPS
					 : ADVICE_FEWER_TIMESTAMPS_AS_ROOT);
}
