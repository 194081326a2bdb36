/* Runs a trial for each CPU and each of its sinks, and words what came of them. */
#include "capture/doctor/doctor.h"
#include "capture/doctor/trial.h"

/* The CPUs whose trace arrived in a sink, or in their TRBEs. */
struct tally {
	const char *where;
	struct cpu_list perfect, threadless, timeless, frozen;
};

static struct error *report_no_trace(struct exam *exam, enum verdict verdict, const struct cpu *cpu,
				     const struct sink *sink, const struct trial *trial)
{
	switch (evidence_shortfall(&trial->evidence)) {
	case SHORTFALL_WRONG_ID:
		TRY(exam_find(exam, verdict,
			      "the trace of CPU %d arrived in %s with the ID 0x%02x, not 0x%02x",
			      cpu->number, sink->name, trial->evidence.other_id,
			      trial->expected.trace_id));
		return exam_fix(exam, "reboot; if it stays so, check the cpu property of %s's node",
				cpu->unit->name);
	case SHORTFALL_NO_BYTES:
		TRY(exam_find(exam, verdict, "no trace of CPU %d arrived in %s", cpu->number,
			      sink->name));
		break;
	default:
		TRY(exam_find(exam, verdict, "%s delivered bytes, but not the loop that CPU %d ran",
			      sink->name, cpu->number));
	}
	if (sink->kind == SINK_ETR)
		return exam_fix(
			exam, "if an ETF works, record with --sink etf and look for SMMU faults in "
			      "dmesg; if none does, check the funnels' ports in the device tree");
	return exam_fix(exam,
			"check the funnels' ports, the trace unit's cpu and the clocks in the "
			"device tree, and that the firmware allows debug");
}

static struct error *try_cpu(struct exam *exam, const struct cpu *cpu, const struct sink *sink,
			     struct tally *tally)
{
	bool is_default = topology_default_sink(exam->topology, cpu) == sink;
	enum verdict verdict = is_default ? VERDICT_ERROR : VERDICT_WARNING;
	AUTO_TRIAL struct trial trial = { 0 };
	struct error *failure = trial_run(exam->topology, cpu, sink, &trial);

	if (failure) {
		struct error *error = exam_find(
			exam, verdict, "cannot trace CPU %d into %s: %.*s", cpu->number, sink->name,
			(int)strcspn(failure->message, "\n"), failure->message);
		const char *hint = strrchr(failure->message, '\n');

		if (!error && hint)
			error = exam_fix(exam, "%s", hint + strspn(hint, "\n "));
		error_free(failure);
		return error;
	}
	if (!trial.evidence.has_stranger) {
		TRY_ALLOC(array_push(&exam->diagnosis->traces,
				     (struct trial_trace){ sink, cpu->number, trial.bytes }));
		trial.bytes = (struct packer){ 0 };
	}
	switch (evidence_shortfall(&trial.evidence)) {
	case SHORTFALL_NONE:
		if (trial.evidence.has_thread)
			cpu_list_add(&tally->perfect, cpu->number);
		break;
	case SHORTFALL_NO_TIMESTAMPS:
		cpu_list_add(&tally->timeless, cpu->number);
		break;
	case SHORTFALL_TIME_STANDS_STILL:
		cpu_list_add(&tally->frozen, cpu->number);
		break;
	default:
		return report_no_trace(exam, verdict, cpu, sink, &trial);
	}
	if (!trial.evidence.has_thread)
		cpu_list_add(&tally->threadless, cpu->number);
	return NULL;
}

static struct error *report_flaw(struct exam *exam, const struct tally *tally,
				 const struct cpu_list *cpus, const char *flaw, const char *fix)
{
	if (!cpu_list_count(cpus))
		return NULL;
	TRY(exam_find(exam, VERDICT_WARNING, "the trace of %s arrived in %s, but %s",
		      name_cpus(cpus).text, tally->where, flaw));
	return exam_fix(exam, "%s", fix);
}

static struct error *report_tally(struct exam *exam, const struct tally *tally)
{
	const char *start_counter = "have the firmware start the timestamp generator; until then, "
				    "trace from different CPUs cannot be put in order";

	if (cpu_list_count(&tally->perfect))
		TRY(exam_find(
			exam, VERDICT_OK,
			"the trace of %s arrived in %s with the right trace ID, context IDs and advancing timestamps",
			name_cpus(&tally->perfect).text, tally->where));
	TRY(report_flaw(
		exam, tally, &tally->threadless, "without the thread's context ID",
		"use a kernel with CONFIG_PID_IN_CONTEXTIDR=y, and run cstrace outside any container"));
	TRY(report_flaw(exam, tally, &tally->timeless, "without timestamps", start_counter));
	return report_flaw(exam, tally, &tally->frozen, "its timestamps do not advance",
			   start_counter);
}

struct error *doctor_self_test(const struct topology *topology, struct diagnosis *diagnosis)
{
	struct exam exam = { .root = topology->root,
			     .topology = topology,
			     .diagnosis = diagnosis,
			     .check = CHECK_SELF_TEST };
	struct tally trbes = { .where = "each one's TRBE" };

	if (!diagnosis_is_good(diagnosis))
		return cpu_list_count(&topology->traceable)
			       ? exam_find(&exam, VERDICT_NOTE,
					   "not run, because of the error above")
			       : NULL;
	diagnosis_drop_open_questions(diagnosis);
	array_for_each (sink, &topology->sinks) {
		struct tally own = { .where = sink->name };

		cpu_list_for_each (cpu, &sink->cpus)
			if (sink->kind != SINK_TPIU && cpu_list_has(&topology->traceable, cpu))
				TRY(try_cpu(&exam, topology_cpu(topology, cpu), sink,
					    sink->kind == SINK_TRBE ? &trbes : &own));
		TRY(report_tally(&exam, &own));
	}
	return report_tally(&exam, &trbes);
}
