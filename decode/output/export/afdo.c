/*
 * A profile for GCC 12's -fauto-profile: version 2 of its format.
 *
 * It has a table of names, and then an instance of each function: the counts of its lines, and an
 * instance of each call that was inlined into it. A line is named by its distance from the one
 * that declares its function, so a profile outlasts changes elsewhere in the file.
 */
#include "common/map.h"
#include "common/packer.h"
#include "common/partition.h"
#include "decode/isa/instruction.h"
#include "decode/output/export/subject.h"
#include "decode/output/output.h"
#include "decode/profile/levels.h"

#define AFDO_MAGIC 0x67636461
#define AFDO_VERSION 2
#define SECTION_NAMES 0xaa000000
#define SECTION_FUNCTIONS 0xac000000
#define SECTION_MODULES 0xae000000
#define LINE_SHIFT 16           /* GCC 12 has no use for the discriminator below it */
#define INDIRECT_CALL_TARGETS 7 /* the kind of a histogram */

struct target_count {
	uint32_t name;
	uint64_t count;
};

struct line_count {
	uint32_t line;
	uint64_t count; /* of its busiest instruction */
	ARRAY(struct target_count) targets;
};

struct instance {
	uint32_t name;
	uint32_t line; /* of its call, in the instance that it was inlined into */
	uint64_t entries;
	ARRAY(struct line_count) lines; /* in order */
	ARRAY(struct instance) inlined;
};

struct afdo {
	const struct subject *subject;
	struct levels levels;
	ARRAY(char *) names; /* GCC takes the first for none */
	struct map name_indexes;
	ARRAY(struct instance) functions; /* by name; those without lines did not run */
};

static void free_instance(struct instance *instance)
{
	array_for_each (line, &instance->lines)
		array_free(&line->targets);
	array_for_each (inlined, &instance->inlined)
		free_instance(inlined);
	array_free(&instance->lines);
	array_free(&instance->inlined);
}

static void free_afdo(struct afdo *afdo)
{
	array_for_each (name, &afdo->names)
		free(*name);
	array_for_each (function, &afdo->functions)
		free_instance(function);
	array_free(&afdo->functions);
	array_free(&afdo->names);
	array_free(&afdo->levels);
	map_free(&afdo->name_indexes);
}

/* GCC knows f.cold, f.part.0 and f.constprop.0 as f. */
static struct error *find_name(struct afdo *afdo, const char *symbol, uint32_t *index)
{
	AUTO_FREE char *name = strndup(symbol, strcspn(symbol, "."));

	TRY_ALLOC(name);
	for (uint64_t key = function_name_hash(name);; key++) {
		struct map_entry *entry = map_add(&afdo->name_indexes, key);

		TRY_ALLOC(entry);
		if (entry->value && strcmp(afdo->names.items[entry->value - 1], name) != 0)
			continue;
		if (!entry->value) {
			TRY_ALLOC(array_reserve(&afdo->names, afdo->names.count + 1));
			afdo->names.items[afdo->names.count++] = TAKE(name);
			entry->value = afdo->names.count;
		}
		*index = entry->value - 1;
		return NULL;
	}
}

/* NULL when memory is short. */
static struct instance *find_inlined(struct instance *outer, uint32_t line, uint32_t name)
{
	array_for_each (inlined, &outer->inlined)
		if (inlined->line == line && inlined->name == name)
			return inlined;
	return array_push(&outer->inlined, (struct instance){ name, .line = line })
		       ? array_last(&outer->inlined)
		       : NULL;
}

static struct line_count *find_line(struct instance *instance, uint32_t line)
{
	size_t at = PARTITION_POINT(i, instance->lines.count, instance->lines.items[i].line < line);

	if (at < instance->lines.count && instance->lines.items[at].line == line)
		return &instance->lines.items[at];
	if (!array_reserve(&instance->lines, instance->lines.count + 1))
		return NULL;
	struct line_count *added = &instance->lines.items[at];

	memmove(added + 1, added, (instance->lines.count++ - at) * sizeof *added);
	*added = (struct line_count){ .line = line };
	return added;
}

static struct error *add_target(struct line_count *line, uint32_t name, uint64_t count)
{
	array_for_each (target, &line->targets) {
		if (target->name == name) {
			target->count += count;
			return NULL;
		}
	}
	TRY_ALLOC(array_push(&line->targets, (struct target_count){ name, count }));
	return NULL;
}

static struct error *add_targets(struct afdo *afdo, uint64_t address, struct line_count *line)
{
	const struct execution *execution = afdo->subject->execution;
	const struct executed_branch *branches = execution->branches.items;
	size_t count = execution->branches.count;

	for (size_t at = PARTITION_POINT(i, count, branches[i].from < address);
	     at < count && branches[at].from == address && branches[at].is_indirect; at++) {
		const struct symbol *callee;
		uint64_t until;
		uint32_t name = 0;

		TRY(image_symbol_at(afdo->subject->job->code, execution->image, branches[at].to,
				    &callee, &until));
		if (!callee || callee->start != branches[at].to || callee->is_stub)
			continue;
		TRY(find_name(afdo, callee->linkage_name, &name));
		TRY(add_target(line, name, branches[at].count));
	}
	return NULL;
}

static struct error *add_instruction(struct afdo *afdo, struct instance *instance, uint64_t address)
{
	const struct subject *subject = afdo->subject;
	struct source_place place;

	TRY(image_source_at(subject->job->code, subject->execution->image, address, &place));
	uint32_t first_line = place.first_line, name;

	if (!place.at.file || !first_line)
		return NULL;
	for (const struct inlined_call *call = place.inlined;
	     call < place.inlined + place.inline_count; first_line = call++->first_line) {
		TRY(find_name(afdo, call->linkage_name ?: call->name, &name));
		TRY_ALLOC(instance = find_inlined(instance, call->called_from.line - first_line,
						  name));
	}
	struct line_count *line = find_line(instance, place.at.line - first_line);

	TRY_ALLOC(line);
	line->count = MAX(line->count, highest_count(&afdo->levels, address, address + 1));
	return add_targets(afdo, address, line);
}

/* Its lines that never ran are listed too, as that is known for sure. */
static struct error *add_function(struct afdo *afdo, const struct symbol *symbol)
{
	uint32_t name, step = afdo->subject->elf.machine == EM_AARCH64 ? A64_SIZE : 2;

	if (symbol->is_stub || !highest_count(&afdo->levels, symbol->start, symbol->end))
		return NULL;
	TRY(find_name(afdo, symbol->linkage_name, &name));
	TRY_ALLOC(array_extend(&afdo->functions, (size_t)name + 1));
	struct instance *function = &afdo->functions.items[name];

	function->name = name;
	if (!strstr(symbol->linkage_name, ".cold"))
		function->entries += highest_count(&afdo->levels, symbol->start, symbol->start + 1);
	for (uint64_t address = symbol->start; address < symbol->end; address += step)
		TRY(add_instruction(afdo, function, address));
	return NULL;
}

static void pack_instance(struct packer *out, const struct instance *instance)
{
	pack_u32(out, instance->name);
	pack_u32(out, instance->lines.count);
	pack_u32(out, instance->inlined.count);
	array_for_each (line, &instance->lines) {
		pack_u32(out, line->line << LINE_SHIFT);
		pack_u32(out, line->targets.count);
		pack_u64(out, line->count);
		array_for_each (target, &line->targets) {
			pack_u32(out, INDIRECT_CALL_TARGETS);
			pack_u64(out, target->name);
			pack_u64(out, target->count);
		}
	}
	array_for_each (inlined, &instance->inlined) {
		pack_u32(out, inlined->line << LINE_SHIFT);
		pack_instance(out, inlined);
	}
}

/* GCC does not read a section's length. */
static void pack_section(struct packer *out, uint32_t tag, size_t count)
{
	pack_u32(out, tag);
	pack_u32(out, 0);
	pack_u32(out, count);
}

static bool has_counts(const struct instance *function)
{
	return function->lines.count || function->inlined.count;
}

static void pack_profile(struct packer *out, const struct afdo *afdo)
{
	size_t count = 0;

	pack_u32(out, AFDO_MAGIC);
	pack_u32(out, AFDO_VERSION);
	pack_u32(out, 0);
	pack_section(out, SECTION_NAMES, afdo->names.count);
	array_for_each (name, &afdo->names) {
		pack_u32(out, strlen(*name) + 1);
		pack_string(out, *name);
	}
	array_for_each (function, &afdo->functions)
		count += has_counts(function);
	pack_section(out, SECTION_FUNCTIONS, count);
	array_for_each (function, &afdo->functions) {
		if (has_counts(function)) {
			pack_u64(out, function->entries);
			pack_instance(out, function);
		}
	}
	pack_section(out, SECTION_MODULES, 0);
}

static struct error *describe(const struct subject *subject)
{
	const struct image *image = subject->execution->image;
	CLEANUP(free_afdo) struct afdo afdo = { .subject = subject };
	AUTO_PACKER struct packer out = { 0 };
	const struct symbol *symbols;
	size_t count;
	uint32_t none;

	if (!subject->execution->has_lines)
		return error_hint(
			error_new("%s has no line information, which GCC's profile counts by",
				  image->name),
			"build it with -g, and record it again");
	TRY(levels_of(subject->execution, &afdo.levels));
	TRY(find_name(&afdo, "", &none));
	TRY(image_symbols(subject->job->code, image, &symbols, &count));
	for (size_t i = 0; i < count; i++)
		TRY(add_function(&afdo, &symbols[i]));
	pack_profile(&out, &afdo);
	TRY(packer_check(&out));
	fwrite(out.bytes, 1, out.size, subject->job->out);
	return NULL;
}

static struct error *write_afdo(struct job *job)
{
	return write_subject(job, describe);
}

const struct output afdo_export = {
	.name = "afdo",
	.help = "a profile for GCC 12's -fauto-profile",
	.takes = TAKES_BINARY | TAKES_INPUTS,
	.needs = { STAGE_FLOW },
	.write = write_afdo,
	.usual_name = "profile.afdo",
	.is_binary = true,
};
