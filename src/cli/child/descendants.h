/* Finds every process below this one, whatever its group or session. */
#pragma once

/* Returns how many there were. */
unsigned descendants_signal(int number);
