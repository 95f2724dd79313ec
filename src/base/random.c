#include "base/random.h"

#include "base/util.h"

#include <sys/random.h>
#include <unistd.h>

uint64_t random_word(void)
{
    uint64_t word;
    if (getrandom(&word, sizeof word, GRND_NONBLOCK) == (ssize_t)sizeof word)
        return word;
    return hash_word((uint64_t)(seconds_now() * 1e9), (uint64_t)getpid());
}
