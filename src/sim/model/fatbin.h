/* Which of the architectures in a fat binary a card would run. */
#pragma once

/* As 86 for sm_86: the newest machine code of the card's own generation that is not newer than the
 * card, or else the newest such PTX. `capability` itself for any other image, or if none suits. */
int fatbin_architecture(const void *image, int capability);
