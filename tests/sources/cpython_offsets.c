// Prints a row of src/cpython/layout.c from the headers of one CPython.
#if __has_include(<Python.h>) // The linter has none.
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif
#include <opcode.h>
#include <stddef.h>

#define VALUE(name, value) printf(#name " %zu\n", (size_t)(value))
#define OFFSET(name, type, member) VALUE(name, offsetof(type, member))
#define PUBLISHED(name, member) OFFSET(published.name, _Py_DebugOffsets, member)

static void frames(void)
{
#if PY_MINOR_VERSION <= 10
    OFFSET(frame_caller, PyFrameObject, f_back);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_instruction, PyFrameObject, f_lasti);
    OFFSET(frame_locals, PyFrameObject, f_localsplus);
#else
    OFFSET(frame_caller, _PyInterpreterFrame, previous);
    VALUE(return_value, RETURN_VALUE);
    OFFSET(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
    OFFSET(frame_owner, _PyInterpreterFrame, owner);
    OFFSET(frame_locals, _PyInterpreterFrame, localsplus);
    OFFSET(code_instructions, PyCodeObject, co_code_adaptive);
    OFFSET(code_first_traceable, PyCodeObject, _co_firsttraceable);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    OFFSET(frame_code, _PyInterpreterFrame, f_code);
    OFFSET(frame_instruction, _PyInterpreterFrame, prev_instr);
    OFFSET(cframe_frame, _PyCFrame, current_frame);
#elif PY_MINOR_VERSION >= 13
    OFFSET(frame_code, _PyInterpreterFrame, f_executable);
    OFFSET(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#ifdef RETURN_CONST
    VALUE(return_constant, RETURN_CONST);
#endif
    OFFSET(code_file, PyCodeObject, co_filename);
#if PY_MINOR_VERSION >= 11
    OFFSET(code_name, PyCodeObject, co_qualname);
#else
    OFFSET(code_name, PyCodeObject, co_name);
#endif
#if PY_MINOR_VERSION >= 10
    OFFSET(code_lines, PyCodeObject, co_linetable);
#else
    OFFSET(code_lines, PyCodeObject, co_lnotab);
#endif
    OFFSET(code_first_line, PyCodeObject, co_firstlineno);
    VALUE(ascii_text, sizeof(PyASCIIObject));
    VALUE(compact_text, sizeof(PyCompactUnicodeObject));
    OFFSET(tuple_items, PyTupleObject, ob_item);
}

static void state(void)
{
#if PY_MINOR_VERSION >= 13
    PUBLISHED(runtime_finalizing, runtime_state.finalizing);
    PUBLISHED(runtime_interpreters, runtime_state.interpreters_head);
    PUBLISHED(interpreter_next, interpreter_state.next);
    PUBLISHED(interpreter_threads, interpreter_state.threads_head);
    PUBLISHED(interpreter_modules, interpreter_state.imports_modules);
    PUBLISHED(gil_holder, interpreter_state.gil_runtime_state_holder);
    PUBLISHED(gil_locked, interpreter_state.gil_runtime_state_locked);
    PUBLISHED(thread_next, thread_state.next);
    PUBLISHED(thread_frame, thread_state.current_frame);
    PUBLISHED(thread_pthread, thread_state.thread_id);
    PUBLISHED(thread_id, thread_state.native_thread_id);
    PUBLISHED(interpreter_collector, interpreter_state.gc);
    PUBLISHED(collector_busy, gc.collecting);
#else
#if PY_MINOR_VERSION == 8
    OFFSET(state.runtime_finalizing, _PyRuntimeState, finalizing);
    OFFSET(state.interpreter_collector, _PyRuntimeState, gc);
#else
    OFFSET(state.runtime_finalizing, _PyRuntimeState, _finalizing);
    OFFSET(state.interpreter_collector, PyInterpreterState, gc);
#endif
    OFFSET(state.runtime_interpreters, _PyRuntimeState, interpreters.head);
    OFFSET(state.interpreter_next, PyInterpreterState, next);
    OFFSET(state.collector_busy, struct _gc_runtime_state, collecting);
    OFFSET(state.thread_next, PyThreadState, next);
    OFFSET(state.thread_pthread, PyThreadState, thread_id);
#endif
#if PY_MINOR_VERSION <= 10
    OFFSET(state.interpreter_threads, PyInterpreterState, tstate_head);
    OFFSET(state.thread_frame, PyThreadState, frame);
#elif PY_MINOR_VERSION <= 12
    OFFSET(state.interpreter_threads, PyInterpreterState, threads.head);
    OFFSET(state.thread_frame, PyThreadState, cframe);
    OFFSET(state.thread_id, PyThreadState, native_thread_id);
#endif
#if PY_MINOR_VERSION <= 11
    OFFSET(state.interpreter_modules, PyInterpreterState, modules);
    OFFSET(state.gil_holder, _PyRuntimeState, ceval.gil.last_holder);
    OFFSET(state.gil_locked, _PyRuntimeState, ceval.gil.locked);
#elif PY_MINOR_VERSION == 12
    OFFSET(state.interpreter_modules, PyInterpreterState, imports.modules);
    OFFSET(state.gil_holder, PyInterpreterState, _gil.last_holder);
    OFFSET(state.gil_locked, PyInterpreterState, _gil.locked);
#endif
}

// The same in every version.
static void constants(void)
{
    OFFSET(PYTHON_OBJECT_TYPE, PyObject, ob_type);
    OFFSET(PYTHON_OBJECT_LENGTH, PyVarObject, ob_size);
    OFFSET(PYTHON_TYPE_NAME, PyTypeObject, tp_name);
    OFFSET(PYTHON_TYPE_DEALLOC, PyTypeObject, tp_dealloc);
    OFFSET(PYTHON_TYPE_VECTORCALL_OFFSET, PyTypeObject, tp_vectorcall_offset);
    OFFSET(PYTHON_TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
    OFFSET(PYTHON_DICT_KEYS, PyDictObject, ma_keys);
    OFFSET(PYTHON_DICT_VALUES, PyDictObject, ma_values);
    OFFSET(PYTHON_BYTES_TEXT, PyBytesObject, ob_sval);
    OFFSET(PYTHON_TEXT_STATE, PyASCIIObject, state);
    OFFSET(PYTHON_WEAK_TARGET, PyWeakReference, wr_object);
    OFFSET(PYTHON_CELL_CONTENT, PyCellObject, ob_ref);
    PyASCIIObject text = {.state = {.compact = 1}};
    VALUE(PYTHON_TEXT_IS_COMPACT, *(unsigned char *)&text.state);
    text = (PyASCIIObject){.state = {.ascii = 1}};
    VALUE(PYTHON_TEXT_IS_ASCII, *(unsigned char *)&text.state);
    text = (PyASCIIObject){.state = {.kind = 1}};
    VALUE(PYTHON_TEXT_WIDTH_UNIT, *(unsigned char *)&text.state);
#if PY_MINOR_VERSION >= 11
    VALUE(PYTHON_OWNED_BY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
    VALUE(PYTHON_LAST_VISIBLE_OWNER, FRAME_OWNED_BY_FRAME_OBJECT);
#endif
}

int main(void)
{
    VALUE(minor, PY_MINOR_VERSION);
    frames();
    state();
    constants();
    return 0;
}
#endif
