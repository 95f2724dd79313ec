#include "ml/plan/composer.h"

size_t covered_bytes(const struct fragment *fragment, int position, size_t length)
{
    bool in_window = position >= fragment->first && position < fragment->first + fragment->count;
    return in_window && length > fragment->offset
               ? min_size(length - fragment->offset, fragment->bytes)
               : 0;
}

/* The window is over the ranks that have a block of their own: the receivers if the input is in
 * blocks, and otherwise the senders. */
static struct piece piece_of(const struct composer *composer, struct span buffer,
                             const struct blocks *blocks, int rank, int sender, int receiver)
{
    int owner = family_traits[composer->shape->family].in_blocks ? receiver : sender;
    int position = composer->builder.tree->position_of[owner];
    return (struct piece){span_at(buffer, block_offset(blocks, rank)),
                          covered_bytes(composer->fragment, position, block_bytes(blocks, rank))};
}

struct piece input_for(const struct composer *composer, int rank)
{
    return piece_of(composer, span_in(), &composer->shape->in, rank, composer->builder.rank, rank);
}

struct piece output_from(const struct composer *composer, int rank)
{
    return piece_of(composer, span_out(), &composer->shape->out, rank, rank,
                    composer->builder.rank);
}

struct span leader_area(struct builder *builder, size_t bytes)
{
    return builder->node->size > 1 ? own_slot(builder) : plan_scratch(builder, bytes);
}

void pack_range(struct composer *composer, struct span area, int first, int count)
{
    size_t skipped = packed_start(&composer->layout, first);
    for (int position = first; position < first + count; position++) {
        struct piece piece = input_for(composer, rank_at(&composer->builder, position));
        plan_copy(&composer->builder,
                  span_at(area, packed_start(&composer->layout, position) - skipped), piece.at,
                  piece.bytes);
    }
}

void pack_input(struct composer *composer, struct span area)
{
    pack_range(composer, area, composer->fragment->first, composer->fragment->count);
}

void unpack_output(struct composer *composer, struct span area, const struct packed_layout *layout)
{
    for (int position = layout->first; position < layout->first + layout->count; position++) {
        struct piece piece = output_from(composer, rank_at(&composer->builder, position));
        plan_copy(&composer->builder, piece.at, span_at(area, packed_start(layout, position)),
                  piece.bytes);
    }
}
