/* Filling, asking and releasing a recording. */
#include "decode/input/recording.h"

#include "decode/input/limits.h"
#include "decode/sideband/fill.h"

#define MAX_FACTS 256

const char *protocol_name(enum protocol protocol)
{
	static const char *const names[] = {
		[PROTOCOL_ETM4] = "ETMv4", [PROTOCOL_ETE] = "ETE", [PROTOCOL_ETM3] = "ETMv3",
		[PROTOCOL_PTM] = "PTM",    [PROTOCOL_STM] = "STM", [PROTOCOL_ITM] = "ITM",
	};

	return names[protocol];
}

const char *recording_fact(const struct recording *recording, const char *key)
{
	array_for_each (fact, &recording->facts)
		if (strcmp(fact->key, key) == 0)
			return fact->value;
	return NULL;
}

struct error *recording_add_fact(struct recording *recording, const char *key, const char *value)
{
	if (!*value || recording->facts.count == MAX_FACTS || recording_fact(recording, key))
		return NULL;
	struct fact fact = { storage_string(recording->storage, key, SIZE_MAX),
			     storage_string(recording->storage, value, SIZE_MAX) };

	TRY_ALLOC(fact.key && fact.value && array_push(&recording->facts, fact));
	return NULL;
}

struct error *recording_add_source(struct recording *recording, const struct source *source)
{
	if (recording->sources.count == MAX_SOURCES)
		return error_new("%s has more trace sources than the limit of %d", recording->path,
				 MAX_SOURCES);
	TRY_ALLOC(source->name && array_push(&recording->sources, *source));
	return NULL;
}

struct recorded_cpu *recording_add_cpu(struct recording *recording, int cpu)
{
	array_for_each (known, &recording->cpus)
		if (known->cpu == cpu)
			return known;
	if (!array_push(&recording->cpus, (struct recorded_cpu){ .cpu = cpu }))
		return NULL;
	return array_last(&recording->cpus);
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;
	array_free(&recording->sources);
	array_free(&recording->chunks);
	array_free(&recording->losses);
	array_free(&recording->windows);
	array_free(&recording->clock_pairs);
	array_free(&recording->clock_samples);
	stack_copies_free(&recording->stacks);
	array_free(&recording->code);
	array_free(&recording->generated.copies);
	array_free(&recording->generated.names);
	array_free(&recording->module_texts);
	array_free(&recording->cpus);
	array_free(&recording->facts);
	array_free(&recording->filters);
	sideband_free(recording->sideband);
	notes_free(&recording->notes);
	storage_free(recording->storage);
	free(recording);
}
