#include "ml/plan/algorithms.h"

bool always(const struct selection *selection)
{
    (void)selection;
    return true;
}

#define FUNCTIONS(id, name, families, radix, ...) [ALGORITHM_##id] = {__VA_ARGS__},

const struct algorithm_functions algorithm_functions[ALGORITHMS] = {ALGORITHM_TABLE(FUNCTIONS)};
