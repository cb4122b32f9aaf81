#include "agent/pytorch/module_tree.h"

#include "agent/python/api.h"

enum {
    MOST_VISITS = 100000, // A module may hold itself.
    DEEPEST_TREE = 64
};

static const struct interpreter *python;
static const void *module_base;

void module_tree_init(const struct interpreter *interpreter, const void *module_type)
{
    python = interpreter;
    module_base = module_type;
}

struct child_cursor module_children(void *module)
{
    void *members = py.get_dict(module, NULL);
    py.clear_error();
    void *children = members ? py.get_item(members, "_modules") : NULL;
    py.release(members);
    bool is_dict = children && python_is_instance(children, py.dict_type);
    return (struct child_cursor){.children = is_dict ? children : NULL};
}

bool module_next_child(struct child_cursor *cursor)
{
    void *key;
    while (cursor->children &&
           py.next_item(cursor->children, &cursor->position, &key, &cursor->child)) {
        cursor->name = py.as_utf8(key);
        py.clear_error();
        if (cursor->name && *cursor->name && python_is_instance(cursor->child, module_base))
            return true;
    }
    return false;
}

struct search {
    const void *wanted;
    void *owner;
    int depth; // Of `wanted` in `owner`.
    size_t visits;
};

// Returns how far below `module` the wanted one lies, or 0.
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
static int depth_in(struct search *search, void *module, int depth)
{
    struct child_cursor cursor = module_children(module);
    while (depth <= DEEPEST_TREE && search->visits++ < MOST_VISITS && module_next_child(&cursor)) {
        int found =
            cursor.child == search->wanted ? depth : depth_in(search, cursor.child, depth + 1);
        if (found)
            return found;
    }
    return 0;
}

static void consider(struct search *search, const char *variable)
{
    if (variable && pointer_at(variable, PYTHON_OBJECT_TYPE) == py.cell_type)
        variable = pointer_at(variable, PYTHON_CELL_CONTENT);
    void *candidate = (void *)variable;
    if (!candidate || candidate == search->wanted || candidate == search->owner ||
        !python_is_instance(candidate, module_base))
        return;
    int depth = depth_in(search, candidate, 1);
    if (depth > search->depth) {
        search->owner = candidate;
        search->depth = depth;
    }
}

static long long count_variables(void *code)
{
    long long count = python_take_integer(py.get_attribute(code, "co_nlocals"));
    // An argument that a closure uses then moves to a place behind the others.
    void *cells =
        python_has_frame_objects(&python->layout) ? py.get_attribute(code, "co_cellvars") : NULL;
    if (cells)
        count += py.length(cells);
    py.release(cells);
    py.clear_error();
    return count;
}

void *module_find_owner(const void *module)
{
    const struct python_layout *layout = &python->layout;
    struct search search = {.wanted = module};
    for (const char *frame = interpreter_own_frame(python); frame;
         frame = pointer_at(frame, layout->frame_caller)) {
        if (!is_visible_frame(layout, frame))
            continue;
        long long count = count_variables((void *)untagged(pointer_at(frame, layout->frame_code)));
        for (long long i = 0; i < count; i++)
            consider(&search, untagged(pointer_at(frame, layout->frame_locals +
                                                             (size_t)i * sizeof(void *))));
    }
    void *globals = py.globals();
    void *value;
    for (ssize_t position = 0; globals && py.next_item(globals, &position, NULL, &value);)
        consider(&search, value);
    return search.owner;
}
