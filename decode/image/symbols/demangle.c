/* Demangles through libiberty, within a bound. */
#include "decode/image/symbols/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares its own */
#include <libiberty/demangle.h>

#include "common/text.h"
#include "decode/image/files/paths.h"

/* Longer names are shown as they are. */
#define MAX_MANGLED_LENGTH 1024
#define MAX_DEMANGLED_LENGTH 4096

struct output {
	char text[MAX_DEMANGLED_LENGTH + 1];
	size_t length;
	jmp_buf too_long;
};

/*
 * Back references let a short name expand to terabytes, and the demangler cannot be told to stop.
 * This form of it allocates nothing, so jumping out of it is safe.
 */
static void append(const char *text, size_t length, void *context)
{
	struct output *output = context;

	if (length > MAX_DEMANGLED_LENGTH - output->length)
		longjmp(output->too_long, 1);
	memcpy(output->text + output->length, text, length);
	output->length += length;
	output->text[output->length] = '\0';
}

static bool demangle(const char *mangled, struct output *output)
{
	output->length = 0;
	if (setjmp(output->too_long))
		return false;
	return cplus_demangle_v3_callback(mangled, DMGL_ANSI, append, output) && output->length;
}

struct error *readable_name(const char *linkage_name, const char *suffix, char **name)
{
	char plain[MAX_MANGLED_LENGTH + 1];
	size_t length = strnlen(linkage_name, sizeof plain);
	const char *version = length ? memchr(linkage_name + 1, '@', length - 1) : NULL;
	struct output output;

	*name = NULL;
	if (length > MAX_MANGLED_LENGTH)
		return NULL;
	if (version)
		length = version - linkage_name;
	*(char *)mempcpy(plain, linkage_name, length) = '\0';

	/* The compiler's copies of a function keep their mark, as they do in C: "f.cold". */
	if (starts_with(plain, "_Z") && demangle(plain, &output))
		TRY_ALLOC(*name = text_format("%s%s%s", output.text,
					      strchr(plain, '$') ? "" : strchrnul(plain, '.'),
					      suffix));
	else if (version || *suffix)
		TRY_ALLOC(*name = text_format("%s%s", plain, suffix));
	return NULL;
}
