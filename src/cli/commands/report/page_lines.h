/* The part of the page that says what the memory was for, and which lines held it. */
#pragma once

#include "cli/render/explanation.h"

void page_lines_write(FILE *out, const struct explanation *explanation);
