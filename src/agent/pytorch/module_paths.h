// Names modules as named_modules() does, and so that no two share a name. The caller holds the GIL,
// and no Python code is run.
//
// The first model to use a name keeps it. A later one has its class before all its paths, as in
// "Discriminator.main.0", and a number after the class if that is taken too.
#pragma once
#include "agent/python/interpreter.h"

// The texts last for the life of the process. All are NULL if there was no memory.
struct module_label {
    const char *range; // As "Linear.forward".
    const char *path;  // As "model.layers.3.mlp". A model's own is the name of its class.
    bool is_bare;      // The paths inside it do not begin with its own.
};

void module_paths_init(void *gc_module); // It must last.
// A module that is seen for the first time names all those inside it.
struct module_label module_label_of(void *module, struct module_label caller);
