/* Writes the tables that packaging/completion.bash looks words up in. */
#pragma once

void write_completion(void);
