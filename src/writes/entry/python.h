/* Has every Python load python/bsguard/startup, which stops its uploads. */
#pragma once

/* Does nothing in another program. `site` is the folder with our sitecustomize, or NULL. */
void python_lead_to(const char *site, char *const *argv);
