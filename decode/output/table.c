/* Lists the outputs, in the order of the help, and runs one. */
#include "decode/output/table.h"

#include "decode/output/inputs.h"
#include "decode/output/view/last.h"

#define VIEWS(ROW)                                                                                 \
	ROW(calls_view)                                                                            \
	ROW(branches_view)                                                                         \
	ROW(ranges_view)                                                                           \
	ROW(insns_view)                                                                            \
	ROW(packets_view)                                                                          \
	ROW(events_view)

#define REPORTS(ROW)                                                                               \
	ROW(functions_report)                                                                      \
	ROW(files_report)                                                                          \
	ROW(threads_report)                                                                        \
	ROW(tree_report)                                                                           \
	ROW(lines_report)                                                                          \
	ROW(latency_report)                                                                        \
	ROW(sleep_report)                                                                          \
	ROW(syscalls_report)                                                                       \
	ROW(faults_report)                                                                         \
	ROW(tracepoints_report)

#define EXPORTS(ROW)                                                                               \
	ROW(flamegraph_export)                                                                     \
	ROW(folded_export)                                                                         \
	ROW(pprof_export)                                                                          \
	ROW(callgrind_export)                                                                      \
	ROW(perfetto_export)                                                                       \
	ROW(pftrace_export)                                                                        \
	ROW(afdo_export)                                                                           \
	ROW(autofdo_export)                                                                        \
	ROW(profgen_export)                                                                        \
	ROW(bolt_export)                                                                           \
	ROW(lcov_export)                                                                           \
	ROW(symfs_export)                                                                          \
	ROW(snapshot_export)

#define DECLARE(name) extern const struct output name;
#define ADDRESS(name) &(name),

VIEWS(DECLARE)
REPORTS(DECLARE)
EXPORTS(DECLARE)

const struct output *const views[] = { VIEWS(ADDRESS) NULL };
const struct output *const reports[] = { REPORTS(ADDRESS) NULL };
const struct output *const exports[] = { EXPORTS(ADDRESS) NULL };

struct error *output_run(const struct output *output, struct job *job)
{
	struct needs needs = output->needs;

	if (output->takes & TAKES_WEIGHT)
		needs.wants |= weight_wants(job->options.weight);
	if (job->options.last && needs.stage == STAGE_FLOW) {
		TRY(write_last_ranges(job, output->write));
	} else {
		TRY(inputs_begin(job));
		TRY(inputs_blame(job, job_start(job, needs) ?: output->write(job)));
	}
	return job_summarise(job);
}
