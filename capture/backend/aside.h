/* Traces a moment of the recorder's own, apart from the trace that is being recorded. */
#pragma once

#include "capture/backend/backend.h"

/*
 * For a stopped back end, whose waiting trace stays as it is. Calls `run` in a new thread on a
 * traced CPU, and sends the chunks to `output`. They may lack the call, if that CPU was not to be
 * had.
 */
MUST_CHECK struct error *backend_trace_aside(struct backend *backend, void (*run)(void *taker),
					     const struct capture_output *output);
