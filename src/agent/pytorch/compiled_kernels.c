#include "agent/pytorch/compiled_kernels.h"

#include "agent/guest.h"
#include "agent/python/api.h"
#include "agent/pytorch/operators.h"
#include "agent/pytorch/record_function.h"

enum {
    MOST_INPUTS = 128 // More would not fit their texts.
};

static const void *tensor_base;
static void *profiler_module;

static struct torch_value value_of(void *object)
{
    int overflow = 0;
    if (python_is_instance(object, tensor_base))
        return torch_value_of_tensor(object);
    if (python_is_instance(object, py.bool_type))
        return torch_make_value(VALUE_FLAG, py.is_true(object));
    if (python_is_instance(object, py.integer_type))
        return torch_make_value(VALUE_INTEGER, py.as_integer(object, &overflow));
    return torch_make_value(python_is_instance(object, py.float_type) ? VALUE_REAL : VALUE_OTHER,
                            0);
}

// Returns a new reference, or NULL.
static void *name_of(void *tuner)
{
    void *function = py.get_attribute(tuner, "fn");
    void *name = function ? py.get_attribute(function, "__name__") : NULL;
    py.clear_error();
    py.release(function);
    return name;
}

static void begin(void *tuner, void *const *arguments, size_t count)
{
    struct torch_value inputs[MOST_INPUTS];
    for (size_t i = 0; i < count && i < MOST_INPUTS; i++)
        inputs[i] = value_of(arguments[i]);
    struct input_texts texts;
    bool has_inputs = count <= MOST_INPUTS && torch_describe_values(inputs, count, &texts);
    void *name = name_of(tuner);
    const char *text = name ? py.as_utf8(name) : NULL;
    py.clear_error();
    operators_begin(text ? text : "triton kernel", has_inputs ? &texts : NULL);
    py.release(name);
}

// Then Inductor makes the operator itself.
static bool is_job_profiling(void)
{
    return python_take_integer(py.get_attribute(profiler_module, "_is_profiler_enabled"));
}

static void *run(void *original, void *const *arguments, size_t count, void *keywords)
{
    if (likely(!operators_are_wanted()) || !count || is_job_profiling())
        return py.call(original, arguments, count, keywords);
    begin(arguments[0], arguments + 1, count - 1);
    void *result = py.call(original, arguments, count, keywords);
    operators_end();
    return result;
}

bool compiled_kernels_attach(void *tuner, const void *tensor_type, void *profiler)
{
    static struct python_method wrapper = {
        .name = "run", .function = run, .flags = PYTHON_FASTCALL_WITH_KEYWORDS};
    tensor_base = tensor_type;
    profiler_module = profiler;
    void *original = py.get_attribute(tuner, "run");
    void *function = original && python_is_instance(original, py.function_type)
                         ? py.new_function(&wrapper, original, NULL)
                         : NULL;
    void *method = function ? py.new_method(function) : NULL;
    bool is_attached = method && py.set_attribute(tuner, "run", method) == 0;
    py.clear_error();
    py.release(method);
    py.release(function);
    py.release(original);
    return is_attached;
}
