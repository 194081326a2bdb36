/* The devices of a snapshot: sources from their registers, and code from their cores' dumps. */
#include "decode/input/snapshot/devices.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>

#include "decode/input/limits.h"
#include "decode/input/registers.h"
#include "decode/input/snapshot/paths.h"

/* With more files open than this, a dump is copied: a process may have only 1024. */
#define MOST_OPEN_FILES 512
#define NAME_SIZE 256

bool is_trace_source(const struct device *device)
{
	return strcasecmp(device->class, "trace_source") == 0;
}

/* By its name, or by "@" and its location. NULL if there is none. */
static struct device *find_device(const struct snapshot *snapshot, const char *name)
{
	array_for_each (device, &snapshot->devices)
		if (strcmp(name, device->name) == 0)
			return device;
	array_for_each (device, &snapshot->devices)
		if (*name == '@' ? name[1] && strcasecmp(name + 1, device->location) == 0
				 : strcasecmp(name, device->name) == 0)
			return device;
	return NULL;
}

static struct error *read_device(struct snapshot *snapshot, const char *name)
{
	struct recording *recording = snapshot->recording;
	const char *path;

	TRY(snapshot_find(snapshot->recording, snapshot->folder, name, &path));
	if (!path)
		return notes_add(&recording->notes, "the device file %s is missing", name);
	TRY_ALLOC(array_extend(&snapshot->devices, snapshot->devices.count + 1));
	struct device *device = array_last(&snapshot->devices);

	TRY(ini_read(path, &snapshot->ini_budget, recording, &device->ini));
	const struct ini_section *head = ini_section(&device->ini, "device");

	device->name = ini_value(head, "name") ?: "";
	device->class = ini_value(head, "class") ?: "";
	device->type = ini_value(head, "type") ?: "";
	device->location = ini_value(head, "location") ?: "";
	if (!*device->name)
		return notes_add(&recording->notes, "%s has no [device] section with a name", path);
	return NULL;
}

/* A key without what follows in brackets: "TRCIDR0(id:0x78)", "ETM_0(stream:0)". */
static void bare_key(const char *key, char name[NAME_SIZE])
{
	size_t length = strcspn(key, "(");

	while (length && isblank((unsigned char)key[length - 1]))
		length--;
	snprintf(name, NAME_SIZE, "%.*s", (int)MIN(length, NAME_SIZE), key);
}

static struct error *check_length(const struct ini_section *section)
{
	if (section->entries.count <= MAX_DEVICES)
		return NULL;
	return error_new("%s: [%s] has more entries than the limit of %d", section->file,
			 section->name, MAX_DEVICES);
}

static struct error *link_devices(struct snapshot *snapshot)
{
	const struct ini_section *cores = ini_section(&snapshot->trace, "core_trace_sources");
	const struct ini_section *feeds = ini_section(&snapshot->trace, "source_buffers");
	struct recording *recording = snapshot->recording;
	char name[NAME_SIZE];

	TRY(check_length(cores));
	TRY(check_length(feeds));
	snapshot->has_feeds = feeds->entries.count > 0;
	array_for_each (entry, &cores->entries) {
		struct device *source = find_device(snapshot, entry->value);

		if (source)
			source->core = find_device(snapshot, entry->key);
	}
	array_for_each (entry, &feeds->entries) {
		bare_key(entry->key, name);
		struct device *source = find_device(snapshot, name);

		if (source && is_trace_source(source))
			source->buffers = entry->value;
		else
			TRY(notes_add(&recording->notes, "%s:%d: no trace source is called %s",
				      feeds->file, entry->line, name));
	}
	return NULL;
}

struct error *snapshot_read_devices(struct snapshot *snapshot)
{
	const struct ini_section *list = ini_section(&snapshot->index, "device_list");

	TRY(check_length(list));
	array_for_each (entry, &list->entries)
		TRY(read_device(snapshot, entry->value));
	return link_devices(snapshot);
}

static struct error *read_registers(struct snapshot *snapshot, struct device *device)
{
	struct source *source = &device->source;
	const char *const *needed = needed_registers(source->protocol);
	unsigned given = 0;
	char name[NAME_SIZE];
	uint64_t value;

	array_for_each (section, &device->ini.sections) {
		if (strcasecmp(section->name, "regs") != 0)
			continue;
		array_for_each (entry, &section->entries) {
			bare_key(entry->key, name);
			if (!source_has_register(source, name))
				continue;
			TRY(ini_number(section, entry, &value));
			source_set_register(source, name, (uint32_t)value);
			for (int i = 0; needed[i]; i++)
				given |= (!needed[1] || strcasecmp(name, needed[i]) == 0) << i;
		}
	}
	for (int i = 0; needed[i]; i++)
		if (!(given >> i & 1))
			TRY(notes_add(&snapshot->recording->notes,
				      "%s lacks %s; assuming the %s value", device->ini.file,
				      needed[i], typical_unit_name(source->protocol)));
	return NULL;
}

/* Only a name such as "cpu_3" is a CPU's number: "Cortex-A7_0" counts within a cluster. */
static int cpu_number(const char *name)
{
	if (strncasecmp(name, "cpu", 3) != 0)
		return UNKNOWN_ID;
	const char *digits = name + 3 + strspn(name + 3, "_- ");
	char *end;
	unsigned long number = strtoul(digits, &end, 10);

	return isdigit((unsigned char)*digits) && !*end && number < MAX_CPUS ? (int)number
									     : UNKNOWN_ID;
}

static bool traces_software(const struct source *source)
{
	return source->protocol == PROTOCOL_STM || source->protocol == PROTOCOL_ITM;
}

static struct error *describe_core(struct snapshot *snapshot, struct device *device)
{
	struct recording *recording = snapshot->recording;
	const struct device *core = device->core;
	struct source *source = &device->source;
	bool is_known = source_set_core(source, core ? core->type : "");

	if (traces_software(source))
		return NULL;
	if (!core)
		return notes_add(
			&recording->notes,
			"%s: [core_trace_sources] gives %s no core, so it sees no core's memory dumps",
			snapshot->trace.file, device->name);
	if (!is_known)
		TRY(notes_add(
			&recording->notes,
			"the core type '%s' is not known; the trace unit's ID registers are used",
			core->type));
	source->cpu = cpu_number(core->name);
	if (source->cpu == UNKNOWN_ID)
		return NULL;
	struct recorded_cpu *cpu = recording_add_cpu(recording, source->cpu);

	TRY_ALLOC(cpu);
	cpu->traceable = cpu->traced = true;
	if (is_known)
		TRY_ALLOC(cpu->core = storage_string(recording->storage, core->type, SIZE_MAX));
	return NULL;
}

/* Leaves the source without a name if its protocol is unknown. */
static struct error *describe(struct snapshot *snapshot, struct device *device)
{
	struct recording *recording = snapshot->recording;
	enum protocol protocol;

	device->is_described = true;
	if (!protocol_from_name(device->type, &protocol))
		return notes_add(
			&recording->notes,
			"%s: skipped %s, whose type '%s' is none of ETM3, ETM4, ETE, PTM, STM and ITM",
			device->ini.file, device->name, device->type);
	device->source = typical_source(protocol);
	TRY_ALLOC(device->source.name =
			  storage_string(recording->storage, device->name, NAME_SIZE));
	TRY(read_registers(snapshot, device));
	if (protocol == PROTOCOL_ETM4)
		source_choose_etm4_or_ete(&device->source);
	return describe_core(snapshot, device);
}

static struct error *read_optional_number(const struct ini_section *section, const char *key,
					  uint64_t *number)
{
	const struct ini_entry *entry = ini_entry(section, key);

	return entry ? ini_number(section, entry, number) : NULL;
}

/* Opens the dump's file and cuts the dump to it. A length of 0 means all that is there. */
static struct error *place_dump(struct snapshot *snapshot, struct recording_storage *opener,
				const char *path, struct stored_code *dump)
{
	struct recording *recording = snapshot->recording;
	struct input_file file;

	TRY(storage_open(opener, path, &file));
	uint64_t there = file.size - MIN(dump->offset, file.size);

	if (!there)
		return notes_add(&recording->notes, "the memory dump %s is empty%s", dump->name,
				 file.size ? " from its offset on" : "");
	if (dump->size > there)
		TRY(notes_add(&recording->notes,
			      "the memory dump %s has only %#" PRIx64 " of its %#" PRIx64 " bytes",
			      dump->name, there, dump->size));
	dump->size = MIN(dump->size ?: there, there);
	dump->fd = file.fd;
	if (opener == recording->storage)
		return NULL;
	if (!snapshot->spool.name)
		TRY(spool_open(recording->storage, recording->path, &snapshot->spool));
	TRY(spool_copy(&snapshot->spool, &file, dump->offset, dump->size));
	dump->fd = snapshot->spool.fd;
	dump->offset = snapshot->spool.size - dump->size;
	return NULL;
}

static struct error *open_dump(struct snapshot *snapshot, struct stored_code *dump)
{
	struct recording *recording = snapshot->recording;
	const char *path;

	TRY(snapshot_find(snapshot->recording, snapshot->folder, dump->name, &path));
	if (!path)
		return notes_add(&recording->notes, "the memory dump %s is missing", dump->name);
	if (storage_open_files(recording->storage) < MOST_OPEN_FILES)
		return place_dump(snapshot, recording->storage, path, dump);
	AUTO_STORAGE struct recording_storage *brief = storage_new();

	TRY_ALLOC(brief);
	return place_dump(snapshot, brief, path, dump);
}

static struct error *read_dump(struct snapshot *snapshot, struct device *device,
			       const struct ini_section *section)
{
	struct recording *recording = snapshot->recording;
	const char *name = ini_value(section, "file"), *space = ini_value(section, "space");
	struct stored_code dump = { .kind = CODE_DUMP, .fd = -1 };
	struct stat status;

	if (!name || !ini_entry(section, "address"))
		return notes_add(&recording->notes,
				 "%s: skipped [%s], which needs a file and an address",
				 section->file, section->name);
	TRY(read_optional_number(section, "address", &dump.address));
	TRY(read_optional_number(section, "offset", &dump.offset));
	TRY(read_optional_number(section, "length", &dump.size));
	TRY_ALLOC(dump.name = storage_string(recording->storage, name, SIZE_MAX));
	if (space)
		TRY_ALLOC(dump.space = storage_string(recording->storage, space, SIZE_MAX));
	TRY(open_dump(snapshot, &dump));
	dump.size = MIN(dump.size, UINT64_MAX - dump.address);
	if (dump.fd >= 0 && fstat(dump.fd, &status) == 0 && dump.size == (uint64_t)status.st_size &&
	    dump.fd != (snapshot->spool.name ? snapshot->spool.fd : -1))
		return add_whole_file(dump, ini_entry(section, "offset"), &device->dumps,
				      &recording->notes);
	TRY_ALLOC(array_push(&device->dumps, dump));
	return NULL;
}

/* Gives the device's dumps to the last source. */
static struct error *add_dumps(struct snapshot *snapshot, struct device *device)
{
	struct recording *recording = snapshot->recording;

	if (!device->has_read_dumps)
		array_for_each (section, &device->ini.sections)
			if (strncasecmp(section->name, "dump", strlen("dump")) == 0)
				TRY(read_dump(snapshot, device, section));
	device->has_read_dumps = true;
	if (recording->code.count + device->dumps.count > MAX_DUMPS)
		return error_new("%s has more memory dumps than the limit of %d", recording->path,
				 MAX_DUMPS);
	array_for_each (dump, &device->dumps) {
		dump->source = (int)recording->sources.count - 1;
		TRY_ALLOC(array_push(&recording->code, *dump));
	}
	return NULL;
}

static const struct source *source_with_id(const struct recording *recording,
					   const struct source *source)
{
	array_for_each (other, &recording->sources)
		if (other->sink == source->sink && other->trace_id == source->trace_id)
			return other;
	return NULL;
}

struct error *snapshot_add_source(struct snapshot *snapshot, struct device *device, uint32_t sink,
				  bool is_framed)
{
	struct recording *recording = snapshot->recording;

	if (!device->is_described)
		TRY(describe(snapshot, device));
	struct source source = device->source;

	if (!source.name)
		return NULL;
	if (source.trace_id == UNKNOWN_ID && is_framed)
		return notes_add(&recording->notes,
				 "%s: skipped %s, whose registers give no trace ID",
				 device->ini.file, device->name);
	source.trace_id = MAX(source.trace_id, 0);
	source.sink = sink;
	const struct source *twin = source_with_id(recording, &source);

	if (twin)
		return notes_add(&recording->notes, "skipped %s: %s has the trace ID 0x%02x too",
				 source.name, twin->name, source.trace_id);
	TRY(recording_add_source(recording, &source));
	if (traces_software(&source))
		return NULL;
	if (device->core)
		TRY(add_dumps(snapshot, device->core));
	array_for_each (memory, &snapshot->devices)
		if (strcasecmp(memory->class, "memory_space") == 0)
			TRY(add_dumps(snapshot, memory));
	return NULL;
}
