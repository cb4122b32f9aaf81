// The names that frameworks and people give to a step's range.
#include "model/steps.h"
#include "model/vocabulary.h"
#include "trace/labels.h"
#include "trace/patterns.h"

#include <ctype.h>

enum {
    ENDS_LIKE_ONE = 1,
    FIRST_WORD = 2,
    OF_A_SERVER = 20,
};

// From the least sure to the surest, as letters alone.
static const char *const words[] = {
    "modelrun", // ONNX Runtime
    "batch",
    "iter",
    "iteration",
    "step",
    "trainingstep",     // Hugging Face's Trainer
    "trainstep",        // Megatron
    "runtrainingbatch", // Lightning
    "plprofileruntrainingbatch",
    "profilerstep", // PyTorch
    "pytorchstep",  // warpline's own, under --pytorch
};

bool is_vllm_step(struct str name)
{
    return (str_starts_with(name, "execute_") && str_contains(name, "_generation_")) ||
           (str_starts_with(name, "execute_new_") && str_contains(name, "_cached_"));
}

// "Step 3" of "Step 3/100".
static struct str without_total(struct str name)
{
    size_t end = name.length;
    while (end > 0 && isdigit((unsigned char)name.bytes[end - 1]))
        end--;
    bool has_total = end > 1 && end < name.length && name.bytes[end - 1] == '/' &&
                     isdigit((unsigned char)name.bytes[end - 2]);
    return has_total ? (struct str){name.bytes, end - 1} : name;
}

struct str step_family(struct str name)
{
    if (is_vllm_step(name))
        return (struct str){name.bytes, strlen("execute")};
    if (str_starts_with(name, "[Executor] _forward_step")) // TensorRT-LLM
        return (struct str){name.bytes, strlen("[Executor] _forward_step")};
    // What follows a bracket, as in SGLang's step[DECODE bs=4], tells of one step alone.
    for (size_t i = 1; i < name.length; i++)
        if ((name.bytes[i] == '[' || name.bytes[i] == '(') && name.bytes[0] != '[')
            name.length = i - (name.bytes[i - 1] == ' ');
    return without_serial_number(without_total(name));
}

unsigned step_likeness(struct str name)
{
    struct str family = step_family(name);
    if (phase_of_step(phase_of_name(name)) && family.length < without_serial_number(name).length) {
        if (!str_starts_with(name, "generate["))
            return OF_A_SERVER;
        family = STR("step"); // A training step, or a step of the job's own, may hold generate().
    }
    char buffer[128];
    struct str letters = lower_letters(family, buffer, sizeof buffer);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (str_is(letters, words[i]))
            return FIRST_WORD + (unsigned)i;
    bool is_part =
        has_term(family, "optim* adam adamw sgd sched* scaler forward backward callback");
    return !is_part && ends_in_word(family, "step substep timestep iteration") ? ENDS_LIKE_ONE : 0;
}
