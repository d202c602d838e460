/* How TensorFlow enters and leaves Python, made safe for an exit or a Ctrl-C at any moment. */
#pragma once

#include <Python.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

static PyThreadState *(*running_thread)(void);
static atomic_bool is_exiting;
static atomic_int busy_threads; /* Those whose work the exit should wait for. */
static _Thread_local bool leads_the_exit;
static _Thread_local int visits; /* Calls from TensorFlow into Python, such as for a generator. */

static struct timespec from_now(long nanoseconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    nanoseconds += now.tv_nsec;
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000L, nanoseconds % 1000000000L};
}

static bool holds_gil(void) {
    PyThreadState *running = running_thread();
    return running && running == PyGILState_GetThisThreadState();
}

static void mark_exit(void) { is_exiting = leads_the_exit = true; }

/* TensorFlow asks this before each visit, so no new one starts once the exit has begun. */
static int is_initialized(void) { return !is_exiting && Py_IsInitialized(); }

static PyGILState_STATE begin_visit(void) {
    visits++;
    busy_threads++;
    return PyGILState_Ensure();
}

static void end_visit(PyGILState_STATE state) {
    PyGILState_Release(state);
    busy_threads--;
    visits--;
}

/* Whether this is a thread of the program's that the exit leaves behind. TensorFlow waits for its
 * own threads, which are in Python only on a visit. */
static bool is_left_behind(void) { return is_exiting && !leads_the_exit && visits <= 0; }

#define WITHOUT_GIL(statement)                                           \
    do {                                                                 \
        PyThreadState *state = holds_gil() ? PyEval_SaveThread() : NULL; \
        statement;                                                       \
        if (state) PyEval_RestoreThread(state);                          \
    } while (0)

static void set_error(PyObject *type, PyObject *value) {
    /* The error would be that its filesystem has gone. Python aborts if it has to stop a thread
     * that is printing a traceback. */
    while (is_left_behind()) WITHOUT_GIL(pause());
    PyErr_SetObject(type, value);
}
