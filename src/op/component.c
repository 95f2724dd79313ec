/* Which components this CPU can run, and which of them serves each pair. */
#include "op/component.h"

#include <pthread.h>
#include <string.h>

static const struct op_component portable = {"portable", 0, NULL, op_portable_entries, NULL};

#if defined(__x86_64__)
#include <cpuid.h>

/* These tests live here because the components' own files are compiled for their units. */
static bool has_avx2(void)
{
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &eax, &ebx, &ecx, &edx) &&
           (ecx & bit_F16C);
}

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq");
}

static const struct op_component avx2 = {"avx2", 20, has_avx2, op_avx2_entries, op_avx2_copy};
static const struct op_component avx512 = {"avx512", 30, has_avx512, op_avx512_entries,
                                           op_avx512_copy};
const struct op_component *const op_components[] = {&portable, &avx2, &avx512, NULL};

#elif defined(__AARCH64EL__)
static const struct op_component neon = {"neon", 20, NULL, op_neon_entries, NULL};
const struct op_component *const op_components[] = {&portable, &neon, NULL};

#else
const struct op_component *const op_components[] = {&portable, NULL};
#endif

static bool replaces(const struct op_component *component, const struct op_entry *entry,
                     const struct op_choice *held)
{
    bool whole =
        entry->kernel.three && entry->kernel.many && (entry->kernel.divide || !held->kernel.divide);
    return whole && held->component && component->priority > held->component->priority;
}

void op_table_build(struct op_table *table, const struct op_component *const *components)
{
    const struct op_component *base = components[0];
    int copy_priority = 0;
    memset(table, 0, sizeof *table);
    for (; *components; components++) {
        const struct op_component *component = *components;
        if (component->enable && !component->enable())
            continue;
        for (const struct op_entry *entry = component->entries; entry->op; entry++) {
            struct op_choice *choice = &OP_CHOICE(table, entry->op, entry->type);
            if (component == base || replaces(component, entry, choice))
                *choice = (struct op_choice){entry->kernel, component};
        }
        if (component->copy && component->priority > copy_priority) {
            table->copy = component->copy;
            copy_priority = component->priority;
        }
    }
}

static struct op_table this_cpu;

static void choose(void) { op_table_build(&this_cpu, op_components); }

const struct op_table *op_table(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return &this_cpu;
}
