/* The files report: instructions and time by binary. */
#include "decode/output/report/report.h"
#include "decode/profile/profile.h"

struct file_sums {
	const char *name;
	uint64_t self, time;
};

struct files {
	ARRAY(struct file_sums);
};

static int by_self(const void *one, const void *other)
{
	const struct file_sums *a = one, *b = other;

	return COMPARE(b->self, a->self) ?: COMPARE(b->time, a->time) ?: strcmp(a->name, b->name);
}

/* What has no file, as the time in a kernel that was not traced, goes by its own name. */
static struct error *sum_files(const struct function_profile *profile, struct files *files)
{
	array_for_each (sums, &profile->functions) {
		const struct function *function = sums->function;
		const char *name = function->image ? function->image->name : function->name;
		size_t at = 0;

		if (!sums->self && !sums->self_time)
			continue;
		while (at < files->count && strcmp(files->items[at].name, name) != 0)
			at++;
		TRY_ALLOC(array_extend(files, at + 1));
		files->items[at].name = name;
		files->items[at].self += sums->self;
		files->items[at].time += sums->self_time;
	}
	array_sort(files, by_self);
	return NULL;
}

static void json_files(const struct report *report, const struct function_profile *profile,
		       const struct files *files)
{
	struct json *json = report->json;

	json_uint(json, "instructions", profile->instructions);
	json_count_if(json, "time", report->has_times, profile->time);
	json_begin_array(json, "files");
	for (size_t i = 0; i < rows_shown(report, files->count); i++) {
		json_begin_object(json, NULL);
		json_string(json, "file", files->items[i].name);
		json_uint(json, "self", files->items[i].self);
		json_count_if(json, "time", report->has_times, files->items[i].time);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_files(const struct report *report, const struct function_profile *profile,
			const struct files *files)
{
	const struct share all = { profile->instructions, profile->time };
	size_t count = rows_shown(report, files->count);

	print_share_heading(report, all, "file");
	for (size_t i = 0; i < count; i++) {
		const struct file_sums *file = &files->items[i];
		size_t used = print_shares(report, (struct share){ file->self, file->time }, all);

		print_cut(report->out, file->name, room_after(report, used));
		putc('\n', report->out);
	}
	print_left_out(report, files->count - count, "file");
}

static struct error *write_files(struct job *job)
{
	CLEANUP(function_profile_free) struct function_profile profile = { 0 };
	AUTO_ARRAY struct files files = { 0 };
	struct report report;

	TRY(profile_functions(&job->series, &profile));
	TRY(sum_files(&profile, &files));
	TRY(report_begin(job, &report));
	(report.json ? json_files : print_files)(&report, &profile, &files);
	return report_end(&report, NULL);
}

const struct output files_report = {
	.name = "files",
	.help = "instructions and time by program and library",
	.takes = TAKES_INPUTS,
	.needs = { STAGE_WALK },
	.write = write_files,
};
