/* What a frame of a call stack runs, and how it is entered and left. */
#pragma once

#include "decode/image/symbols.h"

enum function_kind {
	FUNCTION_NAMED,   /* it has a symbol */
	FUNCTION_UNNAMED, /* "libfoo.so+0x1234" by where it starts, else "[libfoo.so]" */
	FUNCTION_INLINED,
	FUNCTION_UNKNOWN, /* "[unknown]": any number of frames that the trace does not show */
	FUNCTION_LABEL,   /* no code: a thread's name at the root, "[kernel]", "[truncated]" */
};

/* What a function does to the stack beyond calling and returning. */
enum function_role {
	ROLE_NONE,
	ROLE_SETJMP,      /* its caller may be jumped back to */
	ROLE_SWAPS_STACK, /* it goes on in another coroutine */
	ROLE_OUTERMOST,   /* nothing calls it */
};

/* How a frame was entered or left. */
enum passage {
	PASSAGE_CALL,      /* a call, or its return */
	PASSAGE_JUMP,      /* a tail call: one frame is left, and the next takes its place */
	PASSAGE_INTERRUPT, /* the handler of a signal or an exception */
	PASSAGE_UNWIND,    /* left by longjmp, a C++ exception or exec */
	PASSAGE_UNSEEN,    /* found open, or still open at a gap, a switch or the end */
};

struct function {
	uint32_t index; /* dense, and the same in every run */
	enum function_kind kind;
	enum function_role role;
	uint8_t runtime, runtime_role; /* 0 unless a runtime has rules for it: see runtimes.h */
	bool has_bounds;  /* by a symbol or unwind table; else only calls tell where it starts */
	const char *name; /* never NULL; untrusted */
	const struct image *image;    /* or NULL */
	const struct symbol *symbol;  /* FUNCTION_NAMED */
	const struct function *outer; /* FUNCTION_INLINED: what it was inlined into */
	uint64_t address;             /* in the image, or UINT64_MAX */
};

/* The function whose code holds that of `function`: itself, unless it is inlined. */
static inline const struct function *function_host(const struct function *function)
{
	while (function->outer)
		function = function->outer;
	return function;
}

static inline bool function_is_kernel(const struct function *function)
{
	return function->image && function->image->is_kernel;
}

static inline bool name_is_spelt(const char *own, const char *name, size_t length)
{
	return own && strncmp(own, name, length) == 0 && (!own[length] || own[length] == '(');
}

/* Whether the `length` bytes of `name` call it. A C++ function's parameters may be left out. */
static inline bool function_is_named(const struct function *function, const char *name,
				     size_t length)
{
	return name_is_spelt(function->name, name, length) ||
	       (function->symbol && name_is_spelt(function->symbol->linkage_name, name, length));
}

static inline uint64_t function_name_hash(const char *name)
{
	uint64_t hash = 0;

	for (; *name; name++)
		hash = hash * 131 + (unsigned char)*name;
	return hash;
}
