#include "analyze/roofline/paged_attention.h"

#include "trace/lists.h"

enum {
    TOKENS,
    HEADS,
    HEAD_SIZE,
    RANK
};

bool is_paged_attention(const struct names *names, const struct usage *usage)
{
    struct str name = names_text(names, usage->operator_name);
    return str_is(name, "vllm::unified_attention_with_output") ||
           str_is(name, "vllm::unified_attention");
}

struct cost cost_of_paged_attention(const struct names *names, const struct usage *usage,
                                    struct lengths lengths)
{
    struct str shapes = names_text(names, usage->shapes), types = names_text(names, usage->types);
    int64_t query[RANK], key[RANK], value[RANK];
    if (lengths.context <= 0 || list_integers(list_item(shapes, 0), query, RANK) != RANK ||
        list_integers(list_item(shapes, 1), key, RANK) != RANK ||
        list_integers(list_item(shapes, 2), value, RANK) != RANK)
        return (struct cost){0};
    double both_sizes = (double)key[HEAD_SIZE] + (double)value[HEAD_SIZE];
    double cache = lengths.context * (double)key[HEADS] * both_sizes *
                   (double)element_type_named(list_item(types, 1))->bytes;
    double query_and_output = (double)query[TOKENS] * (double)query[HEADS] * both_sizes *
                              (double)element_type_named(list_item(types, 0))->bytes;
    return (struct cost){.flops = 2 * lengths.pairs * (double)query[HEADS] * both_sizes,
                         .bytes = cache + query_and_output,
                         .precision = element_type_named(list_item(types, 0))->precision,
                         .is_product = true};
}
