#include "cli/render/axis.h"

#include <math.h>

double axis_step(double span, int most_ticks)
{
    double power = pow(10, floor(log10(span / most_ticks))), rough = span / most_ticks / power;
    return power * (rough <= 1 ? 1 : rough <= 2 ? 2 : rough <= 5 ? 5 : 10);
}
