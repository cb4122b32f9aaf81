// The batch that a server writes into a step's name. vLLM and SGLang share four sums over requests:
// sq of their new tokens, sk of their contexts, sqsq of the first's squares and sqsk of products.
#include "model/serving.h"
#include "trace/patterns.h"

#include <ctype.h>

#define LARGEST_COUNT INT64_C(1000000000000000) // So that no sum of a few overflows.

// A step's prefilling requests, or its decoding ones.
struct group {
    int64_t requests;
    int64_t sq;
    int64_t sk;
    int64_t sqsq;
    int64_t sqsk;
};

// The number that `text` begins with, or 0.
static int64_t leading_number(struct str text)
{
    int64_t number = 0;
    for (size_t i = 0; i < text.length && isdigit((unsigned char)text.bytes[i]); i++)
        number = least(number * 10 + (text.bytes[i] - '0'), LARGEST_COUNT);
    return number;
}

static int64_t number_after(struct str text, const char *part)
{
    return leading_number(str_after(text, part));
}

static int64_t number_before(struct str text, const char *part)
{
    const char *end = memmem(text.bytes, text.length, part, strlen(part)), *start = end;
    while (start && start > text.bytes && isdigit((unsigned char)start[-1]))
        start--;
    return start ? leading_number((struct str){start, (size_t)(end - start)}) : 0;
}

// 9(sq8155sk8430sqsq7475785sqsk7671310), or without the detail 9(8155).
static struct group vllm_group(struct str rest)
{
    struct str text = STR("");
    str_next_item(&rest, ')', &text);
    struct str sums = str_after(text, "(");
    if (!str_starts_with(sums, "sq"))
        return (struct group){.requests = leading_number(text), .sq = leading_number(sums)};
    return (struct group){.requests = leading_number(text),
                          .sq = number_after(sums, "sq"),
                          .sk = number_after(sums, "sk"),
                          .sqsq = number_after(sums, "sqsq"),
                          .sqsk = number_after(sums, "sqsk")};
}

// step[MIXED bs=2 c=1 g=1 c_sq=5 c_sk=8 c_sqsq=25 c_sqsk=40 g_sq=1 g_sk=12 g_sqsq=1 g_sqsk=12]
static void read_sglang(struct str name, struct group *prefill, struct group *decode)
{
    *prefill = (struct group){number_after(name, " c="), number_after(name, " c_sq="),
                              number_after(name, " c_sk="), number_after(name, " c_sqsq="),
                              number_after(name, " c_sqsk=")};
    *decode = (struct group){number_after(name, " g="), number_after(name, " g_sq="),
                             number_after(name, " g_sk="), number_after(name, " g_sqsq="),
                             number_after(name, " g_sqsk=")};
    if (prefill->requests > 0 || decode->requests > 0)
        return;
    struct group *all = CONTAINS_ANY(name, "DECODE", "VERIFY", "DRAFT") ? decode : prefill;
    all->requests = number_after(name, " bs=");
    if (all->sq == 0)
        all->sq = number_after(name, " toks=");
}

// A causal mask hides the later new tokens from each of the earlier ones.
static int64_t causal_pairs(struct group group)
{
    return most(group.sqsk - most(group.sqsq - group.sq, 0) / 2, 0);
}

bool read_batch(struct str name, struct step *out)
{
    struct group prefill = {0}, decode = {0};
    if (str_starts_with(name, "execute_new_")) {
        prefill.requests = number_after(name, "_new_");
        decode.requests = number_after(name, "_cached_");
    } else if (str_starts_with(name, "execute_")) {
        prefill = vllm_group(str_after(name, "context_"));
        decode = vllm_group(str_after(name, "_generation_"));
    } else if (has_forward_mode(name)) {
        read_sglang(name, &prefill, &decode);
    } else { // TensorRT-LLM
        prefill.requests = number_before(name, " ctx reqs");
        prefill.sq = number_before(name, " ctx tokens");
        decode.requests = number_before(name, " gen reqs");
    }
    decode.sq = most(decode.sq, decode.requests);
    out->prefills = prefill.requests;
    out->prefill_tokens = prefill.sq;
    out->decodes = decode.requests;
    out->decode_tokens = decode.sq;
    out->context = prefill.sk + decode.sk;
    out->pairs = causal_pairs(prefill) + causal_pairs(decode);
    return prefill.requests > 0 || decode.requests > 0;
}
