/* Lets a crowd see that this process lives without trying its lock.
 *
 * The kernel walks all of a file's locks for each one that is tried, so a refusal would take time
 * that grows with the square of the members. All but the first few therefore keep a sleeping
 * thread, which owns a robust futex in their slot. */
#pragma once

/* Once the ledgers are joined. If it fails, the others try our lock. */
void vital_signs_start(void);
