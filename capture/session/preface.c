/* Describing the machine and the plan. */
#include "capture/session/preface.h"

#include <sys/utsname.h>

#include "capture/code/embed.h"
#include "capture/writer/entries.h"

static struct error *write_command(struct spool *spool, char *const *command)
{
	AUTO_PACKER struct packer text = { 0 };

	for (; *command; command++) {
		pack_bytes(&text, *command, strlen(*command));
		pack_u8(&text, command[1] ? ' ' : '\0');
	}
	TRY(packer_check(&text));
	return entry_add_fact(spool, "command", (const char *)text.bytes);
}

static struct error *write_facts(struct spool *spool, const struct plan *plan, char *const *command)
{
	struct utsname machine = { 0 };

	uname(&machine);
	TRY(entry_add_fact(spool, "recorder", "cstrace " CSTRACE_VERSION));
	TRY(entry_add_fact(spool, "backend", backend_name(plan->request.backend)));
	if (!sink_takes_a_size(plan->sinks.items->sink))
		TRY(entry_add_fact(spool, FACT_FIXED_BUFFER, "of a fixed size"));
	if (plan->request.pauses)
		TRY(entry_add_fact(spool, FACT_PAUSED_DRAINS, "in pauses"));
	TRY(entry_add_fact(spool, "kernel", machine.release));
	return command && *command ? write_command(spool, command) : NULL;
}

static struct error *write_cpus(struct spool *spool, const struct plan *plan)
{
	array_for_each (cpu, &plan->topology->cpus) {
		bool traceable = cpu->state == CPU_TRACEABLE || cpu->state == CPU_OFFLINE;
		const char *sink = "";

		array_for_each (planned, &plan->cpus)
			if (planned->cpu == cpu)
				sink = planned->sink->name;
		TRY(entry_add_cpu(spool, cpu->number,
				  (traceable ? TRAILER_CPU_TRACEABLE : 0) |
					  (*sink ? TRAILER_CPU_TRACED : 0),
				  cpu->core, sink));
	}
	return NULL;
}

struct error *write_preface(struct writer *writer, const struct plan *plan, char *const *command)
{
	struct spool *spool = writer_spool(writer);

	TRY(write_facts(spool, plan, command));
	TRY(write_cpus(spool, plan));
	TRY(entry_add_clock_pair(spool));
	return embed_vdso(writer);
}

struct error *write_warnings(struct writer *writer, const struct notes *warnings, size_t *written)
{
	for (; *written < warnings->lines.count; ++*written)
		TRY(entry_add_text(writer_spool(writer), TRAILER_NOTE,
				   warnings->lines.items[*written]));
	return NULL;
}
