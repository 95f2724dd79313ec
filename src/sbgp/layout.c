#include "sbgp/layout.h"

#include "base/status.h"
#include "sbgp/locality.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_FACTORS = 3 };

static strata_status refuse_form(void)
{
    return FAIL(STRATA_ERR_SETTING, "write nodes x ranks (2x4), nodes x sockets x cores (2x2x8) or "
                                    "the ranks of each node (3+2+1), with no zeros");
}

static bool take_times(const char **cursor)
{
    return text_take_sign(cursor, "x") || text_take_sign(cursor, "*") ||
           text_take_sign(cursor, "\xc3\x97");
}

static strata_status add_term(struct sbgp_layout *layout, const char **cursor)
{
    int factors[MAX_FACTORS];
    int count = 0;
    int64_t ranks = 1;
    do {
        int factor = text_take_digits(cursor);
        if (factor < 1 || count == MAX_FACTORS)
            return refuse_form();
        factors[count++] = factor;
        ranks *= factor;
        if (layout->ranks + ranks > SBGP_MAX_RANKS)
            return FAIL(STRATA_ERR_SETTING, "a job may have at most %d ranks", SBGP_MAX_RANKS);
    } while (take_times(cursor));

    int nodes = count > 1 ? factors[0] : 1;
    int sockets = count == MAX_FACTORS ? factors[1] : 0;
    if (sockets && ranks / nodes > UINT16_MAX)
        return FAIL(STRATA_ERR_SETTING, "a node may have at most %d cores", UINT16_MAX);
    layout->terms[layout->term_count++] =
        (struct sbgp_layout_term){layout->ranks, layout->nodes, (int)ranks / nodes, sockets};
    layout->ranks += (int)ranks;
    layout->nodes += nodes;
    layout->has_sockets |= sockets > 0;
    return STRATA_OK;
}

static strata_status add_terms(struct sbgp_layout *layout, const char *text)
{
    text += strspn(text, " \t");
    do
        TRY(add_term(layout, &text));
    while (text_take_sign(&text, "+"));
    return text[strspn(text, " \t")] ? refuse_form() : STRATA_OK;
}

strata_status sbgp_layout_parse(const char *text, struct sbgp_layout **layout)
{
    size_t terms = 1;
    for (const char *plus = text; (plus = strchr(plus, '+')); plus++)
        terms++;
    *layout = calloc(1, sizeof **layout + terms * sizeof(struct sbgp_layout_term));
    if (!*layout)
        return FAIL_NO_MEMORY("a layout");
    if (add_terms(*layout, text) == STRATA_OK)
        return STRATA_OK;
    free(*layout);
    *layout = NULL;
    return FAIL(STRATA_ERR_SETTING, "bad layout '%.60s': %s", text, strata_last_error());
}

struct sbgp_seat sbgp_layout_seat(const struct sbgp_layout *layout, int rank)
{
    int low = 0;
    for (int high = layout->term_count; high - low > 1;) {
        int middle = (low + high) / 2;
        if (layout->terms[middle].first_rank <= rank)
            low = middle;
        else
            high = middle;
    }
    const struct sbgp_layout_term *term = &layout->terms[low];
    int offset = rank - term->first_rank;
    return (struct sbgp_seat){term->first_node + offset / term->ranks_per_node,
                              offset % term->ranks_per_node, term->ranks_per_node, term->sockets};
}
