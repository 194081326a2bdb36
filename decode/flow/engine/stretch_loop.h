/* The hot loop that writes only stretches. */
#pragma once

#include "decode/flow/engine/abridger.h"
#include "decode/flow/engine/stretch_hop.h"

/*
 * It stops soon after the abridger's limit, past which there must be room for a packet's atoms, and
 * for one hop's stretches and one more for each byte.
 */
enum loop_stop stretch_loop(struct loop *loop, struct stretch_hop *hops, struct abridger *abridger);
