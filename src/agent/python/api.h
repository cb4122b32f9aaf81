// The functions of CPython that the agent calls. They assume nothing of how objects are laid out,
// so they also serve a Python whose frames cannot be read. Objects are `void *`.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef void *vectorcall(void *function, void *const *arguments, size_t count, void *keywords);

// PyMethodDef
struct python_method {
    const char *name;
    vectorcall *function;
    int flags;
    const char *documentation;
};

enum {
    PYTHON_FASTCALL_WITH_KEYWORDS = 0x82,
    PYTHON_FILE_INPUT = 257,
};

// Each is: the result, our name, the parameters, and CPython's name.
#define PYTHON_FUNCTIONS(X)                                                                \
    X(int, is_initialized, (void), Py_IsInitialized)                                       \
    X(int, add_pending_call, (int (*)(void *), void *), Py_AddPendingCall)                 \
    X(int, enter_thread, (void), PyGILState_Ensure)                                        \
    X(void, leave_thread, (int), PyGILState_Release)                                       \
    X(void *, save_thread, (void), PyEval_SaveThread)                                      \
    X(void, restore_thread, (void *), PyEval_RestoreThread)                                \
    X(void *, run, (const char *, int, void *, void *, void *), PyRun_StringFlags)         \
    X(void *, modules, (void), PyImport_GetModuleDict)                                     \
    X(void *, globals, (void), PyEval_GetGlobals)                                          \
    X(void, release, (void *), Py_DecRef)                                                  \
    X(void, clear_error, (void), PyErr_Clear)                                              \
    X(void *, build, (const char *, ...), Py_BuildValue)                                   \
    X(void *, decode_path, (const char *), PyUnicode_DecodeFSDefault)                      \
    X(const char *, as_utf8, (void *), PyUnicode_AsUTF8)                                   \
    X(long long, as_integer, (void *, int *), PyLong_AsLongLongAndOverflow)                \
    X(int, is_true, (void *), PyObject_IsTrue)                                             \
    X(ssize_t, length, (void *), PyObject_Size)                                            \
    X(void *, type_of, (void *), PyObject_Type)                                            \
    X(int, is_subtype, (const void *, const void *), PyType_IsSubtype)                     \
    X(void *, get_attribute, (void *, const char *), PyObject_GetAttrString)               \
    X(int, set_attribute, (void *, const char *, void *), PyObject_SetAttrString)          \
    X(void *, call_method, (void *, const char *, const char *, ...), PyObject_CallMethod) \
    X(void *, get_dict, (void *, void *), PyObject_GenericGetDict)                         \
    X(void *, get_item, (void *, const char *), PyDict_GetItemString)                      \
    X(int, next_item, (void *, ssize_t *, void **, void **), PyDict_Next)                  \
    X(void *, new_weak_reference, (void *, void *), PyWeakref_NewRef)                      \
    X(void *, new_function, (struct python_method *, void *, void *), PyCFunction_NewEx)   \
    X(void *, new_method, (void *), PyInstanceMethod_New)

#define PYTHON_TYPES(X)               \
    X(bool_type, PyBool_Type)         \
    X(cell_type, PyCell_Type)         \
    X(dict_type, PyDict_Type)         \
    X(float_type, PyFloat_Type)       \
    X(function_type, PyFunction_Type) \
    X(integer_type, PyLong_Type)

// NOLINTBEGIN(bugprone-macro-parentheses): these make declarations.
#define DECLARE_FUNCTION(result, name, parameters, symbol) result(*name) parameters;
#define DECLARE_TYPE(name, symbol) const void *name;
// NOLINTEND(bugprone-macro-parentheses)

extern struct python_api {
    PYTHON_FUNCTIONS(DECLARE_FUNCTION)
    PYTHON_TYPES(DECLARE_TYPE)
    vectorcall *call;
    void (*set_vectorcall)(void *function, vectorcall *call); // NULL before 3.12.
} py;

// The library or program that holds this process's CPython, or NULL.
void *python_open_library(void);
// Fills `py`. Returns false if there is no CPython 3.8 or later. Any thread may call.
bool python_api_load(void);

// These need the GIL, and leave no exception set.
bool python_is_instance(void *object, const void *type); // Runs no __instancecheck__.
long long python_take_integer(void *object);             // Releases it. 0 if it is NULL.
