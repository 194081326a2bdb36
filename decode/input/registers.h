/* Describes a source by the registers of its trace unit, as snapshots and users name them. */
#pragma once

#include "decode/input/recording.h"

#define ETMIDR_MAJOR(idr) ((idr) >> 8 & 0xf)
#define ETMIDR_MAJOR_PTM 3
#define TRCDEVARCH_ETE_1_0 0x47705a13 /* for inputs that leave the register out */

/* The protocol that a name such as "ETM4.1", "etmv3" or "PFT1.1" stands for. */
bool protocol_from_name(const char *name, enum protocol *protocol);

/* A source with the registers of a typical unit for the protocol, and no trace ID. */
struct source typical_source(enum protocol protocol);

/* For people: "Cortex-A53/A57". */
const char *typical_unit_name(enum protocol protocol);

/* The registers that decoding depends on, ending with NULL. */
const char *const *needed_registers(enum protocol protocol);

/* For people: all that source_has_register() knows. */
const char *register_names(enum protocol protocol);

/* Whether the protocol has a register of this name, in any letter case, that we keep. */
bool source_has_register(const struct source *source, const char *name);

/* Does nothing if it has no such register. */
void source_set_register(struct source *source, const char *name, uint32_t value);

/* Sets the protocol from TRCDEVARCH and TRCIDR1. */
void source_choose_etm4_or_ete(struct source *source);

/* Sets the architecture and profile from a core's name. False if the registers had to tell. */
bool source_set_core(struct source *source, const char *core);

/* Gives an ETMv3 or ETMv4 source the registers of a Cortex-M4, M7 or, if `is_v8`, M33. */
void source_make_cortex_m(struct source *source, bool is_v8);
