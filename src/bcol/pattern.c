#include "bcol/pattern.h"

/* The largest power of `radix` that is at most `limit`. */
static int power_within(int radix, int limit)
{
    int power = 1;
    while (power <= limit / radix)
        power *= radix;
    return power;
}

static void add_child(struct tree_place *place, int head, int end)
{
    if (head < end)
        place->children[place->child_count++] = (struct subtree){head, end - head};
}

static void list_knomial_children(int radix, struct tree_place *place)
{
    int head = place->own.head;
    int size = place->own.size;
    for (int span = power_within(radix, size - 1); span > 0; span /= radix)
        for (int digit = min_int(radix - 1, (size - 1) / span); digit > 0; digit--)
            add_child(place, head + digit * span, head + min_int((digit + 1) * span, size));
}

static void list_nary_children(int radix, struct tree_place *place)
{
    int first = place->own.head + 1;
    int64_t below = place->own.size - 1;
    for (int child = radix; child > 0; child--)
        add_child(place, first + (int)(below * (child - 1) / radix),
                  first + (int)(below * child / radix));
}

void tree_place(enum tree_kind kind, int radix, int size, int member, struct tree_place *place)
{
    place->parent = -1;
    place->own = (struct subtree){0, size};
    for (;;) {
        place->child_count = 0;
        if (kind == TREE_KNOMIAL)
            list_knomial_children(radix, place);
        else
            list_nary_children(radix, place);
        if (place->own.head == member)
            return;
        place->parent = place->own.head;
        for (int child = place->child_count - 1; child >= 0; child--)
            if (place->children[child].head <= member)
                place->own = place->children[child];
    }
}

int exchange_core(int radix, int size)
{
    int power = power_within(radix, size);
    return size / power * power;
}

struct shares shares_of(size_t bytes, size_t element, int count)
{
    size_t grain = CACHE_LINE % element == 0 ? CACHE_LINE : element;
    return (struct shares){bytes, grain, divide_up(bytes, grain), count};
}
