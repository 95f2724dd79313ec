#include "differential.h"

#include <stdint.h>
#include <string.h>

static uint64_t common_state, own_state;

void seed_choices(long seed, long trial, int rank)
{
    common_state = ((uint64_t)seed << 32 | (uint64_t)trial) * UINT64_C(0x9e3779b97f4a7c15);
    own_state = ~common_state * (2 * (uint64_t)rank + 3);
}

static int draw(uint64_t *state, int bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((*state >> 33) % (uint64_t)bound);
}

int common(int bound) { return draw(&common_state, bound); }
int own(int bound) { return draw(&own_state, bound); }

struct arena make_arena(size_t reach)
{
    reach = (reach + 63) / 64 * 64 + 64;
    struct arena arena = {zeroed(4, reach), 4 * reach};
    for (size_t i = 0; i < arena.size; i += sizeof own_state) {
        own(1);
        memcpy(arena.bytes + i, &own_state, sizeof own_state);
    }
    return arena;
}

struct arena run_strata(const struct trial *trial, struct arena arena)
{
    struct arena before = {zeroed(arena.size, 1), arena.size};
    struct arena after = {zeroed(arena.size, 1), arena.size};
    memcpy(before.bytes, arena.bytes, arena.size);
    issue(trial, false);
    memcpy(after.bytes, arena.bytes, arena.size);
    memcpy(arena.bytes, before.bytes, arena.size);
    free(before.bytes);
    return after;
}
