#include "agent/python/api.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

struct python_api py;
static bool is_loaded;

static int find_libpython(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    bool matches = object->dlpi_name && strstr(object->dlpi_name, "/libpython3.");
    if (matches)
        snprintf(path, PATH_MAX, "%s", object->dlpi_name);
    return matches;
}

// An embedded Python may have been loaded with its symbols kept local.
void *python_open_library(void)
{
    char path[PATH_MAX];
    if (dlsym(RTLD_DEFAULT, "Py_GetVersion"))
        return dlopen(NULL, RTLD_LAZY);
    return dl_iterate_phdr(find_libpython, path) ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static void *need(void *library, const char *symbol)
{
    void *address = dlsym(library, symbol);
    if (!address)
        is_loaded = false;
    return address;
}

static void load(void)
{
    void *library = python_open_library();
    is_loaded = true;
#define LOAD_FUNCTION(result, name, parameters, symbol) py.name = need(library, #symbol);
#define LOAD_TYPE(name, symbol) py.name = need(library, #symbol);
    PYTHON_FUNCTIONS(LOAD_FUNCTION)
    PYTHON_TYPES(LOAD_TYPE)
    py.set_vectorcall = dlsym(library, "PyFunction_SetVectorcall");
    py.call = dlsym(library, "PyObject_Vectorcall");
    if (!py.call) // Before 3.11 that is inline. Only functions are called, so this does as well.
        py.call = need(library, "_PyFunction_Vectorcall");
}

bool python_api_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    bool has_python = python_open_library() != NULL;
    if (has_python)
        pthread_once(&once, load);
    dlerror();
    return has_python && is_loaded;
}

bool python_is_instance(void *object, const void *type)
{
    void *own_type = py.type_of(object);
    bool is_instance = py.is_subtype(own_type, type);
    py.release(own_type);
    return is_instance;
}

long long python_take_integer(void *object)
{
    int overflow;
    long long value = object ? py.as_integer(object, &overflow) : 0;
    py.release(object);
    py.clear_error();
    return value;
}
