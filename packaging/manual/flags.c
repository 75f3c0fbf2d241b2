#include "flags.h"

void flags_each(const struct argp *argp, void (*visit)(const struct argp_option *))
{
    for (const struct argp_option *flag = argp->options; flag && (flag->name || flag->doc); flag++)
        if (!(flag->flags & (OPTION_HIDDEN | OPTION_DOC)))
            visit(flag);
    for (const struct argp_child *child = argp->children; child && child->argp; child++) {
        if (child->header && *child->header)
            visit(&(struct argp_option){.doc = child->header});
        flags_each(child->argp, visit);
    }
}
