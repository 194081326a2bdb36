/* Sets malloc up for a command that decodes. */
#pragma once

void prepare_heap(void);
