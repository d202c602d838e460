/* Makes TensorFlow let go of the GIL while it sleeps.
 *
 * Many of its bindings keep the GIL while they wait for one of its own threads. If that thread is
 * in a Python filesystem, it needs the GIL, and both wait for ever. The bindings are too many to
 * wrap, and change with each release, but all of them go to sleep in one of a few functions of
 * the C and C++ runtimes. So the imports of those functions, in TensorFlow's libraries alone, are
 * pointed at the versions below. For a thread without the GIL they change nothing. The headers
 * replace a few more, for an exit, a Ctrl-C or a garbage collection in the middle of a wait.
 */
#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030E0000
#endif
#include <Python.h>
#include <errno.h>
#include <string.h>

#if defined(__GLIBC__) && defined(__LP64__)
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>

#include "garbage.h"
#include "imports.h"
#include "interpreter.h"

/* TensorFlow may count on the GIL across a briefly contended lock, so such a wait keeps it. */
#define GRACE_NS 2000000L

static void (*cxx_join)(void *);
static void (*cxx_wait)(void *, void *);
static bool (*cxx_future_wait)(void *, unsigned *, unsigned, bool, int64_t, int64_t);

/* Abseil and nsync, and so TensorFlow's mutex, condition and notification, sleep on a futex. */
static long system_call(long number, long a, long b, long c, long d, long e, long f) {
    int command = (int)b & FUTEX_CMD_MASK;
    bool sleeps = number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
    if (!sleeps || !holds_gil()) return syscall(number, a, b, c, d, e, f);
    struct timespec grace = {0, GRACE_NS};
    long result = syscall(SYS_futex, a, FUTEX_WAIT | (b & FUTEX_PRIVATE_FLAG), c, &grace);
    if (result < 0 && errno == ETIMEDOUT) WITHOUT_GIL(result = syscall(number, a, b, c, d, e, f));
    return result;
}

static int lock(pthread_mutex_t *mutex) {
    if (!holds_gil()) return pthread_mutex_lock(mutex);
    int result = pthread_mutex_trylock(mutex);
    if (result != EBUSY) return result;
    struct timespec end = from_now(GRACE_NS);
    result = pthread_mutex_timedlock(mutex, &end);
    if (result == ETIMEDOUT) WITHOUT_GIL(result = pthread_mutex_lock(mutex));
    return result;
}

static int join(pthread_t thread, void **value) {
    int result;
    WITHOUT_GIL(result = pthread_join(thread, value));
    return result;
}

static int await(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    int result;
    WITHOUT_GIL(result = pthread_cond_wait(condition, mutex));
    return result;
}

static int await_until(pthread_cond_t *condition, pthread_mutex_t *mutex, struct timespec *end) {
    int result;
    WITHOUT_GIL(result = pthread_cond_timedwait(condition, mutex, end));
    return result;
}

static void join_std_thread(void *thread) { WITHOUT_GIL(cxx_join(thread)); }

static void await_std_condition(void *condition, void *guard) {
    WITHOUT_GIL(cxx_wait(condition, guard));
}

static bool await_std_future(void *self, unsigned *word, unsigned value, bool is_timed,
                             int64_t seconds, int64_t nanoseconds) {
    bool result;
    WITHOUT_GIL(result = cxx_future_wait(self, word, value, is_timed, seconds, nanoseconds));
    return result;
}

static const Import IMPORTS[] = {
    {"syscall", system_call, NULL},
    {"pthread_mutex_lock", lock, NULL},
    {"pthread_join", join, NULL},
    {"pthread_cond_wait", await, NULL},
    {"pthread_cond_timedwait", await_until, NULL},
    {"_ZNSt6thread4joinEv", join_std_thread, &cxx_join},
    {"_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE", await_std_condition, &cxx_wait},
    {"_ZNSt28__atomic_futex_unsigned_base19_M_futex_wait_untilEPjjbNSt6chrono8durationIlSt5ratio"
     "ILl1ELl1EEEENS2_IlS3_ILl1ELl1000000000EEEE",
     await_std_future, &cxx_future_wait},
    {"Py_IsInitialized", is_initialized, NULL},
    {"PyGILState_Ensure", begin_visit, NULL},
    {"PyGILState_Release", end_visit, NULL},
    {"PyErr_SetObject", set_error, NULL},
    {"TFE_DeleteTensorHandle", delete_tensor, &tf_delete_tensor},
    {"TFE_DeleteContext", delete_context, &tf_delete_context},
    {"TF_CloseSession", close_session, &tf_close_session},
    {"TF_DeleteSession", delete_session, &tf_delete_session},
    {NULL, NULL, NULL},
};

static void forget_other_threads(void) { busy_threads = 0; }

static int redirect_folder(const char *folder, void *tensorflow) {
    /* The limited API has no way to ask who holds the GIL. */
    running_thread = dlsym(RTLD_DEFAULT, "PyThreadState_GetUnchecked");
    tf_new_status = dlsym(tensorflow, "TF_NewStatus");
    tf_delete_status = dlsym(tensorflow, "TF_DeleteStatus");
    if (!running_thread || !tf_new_status || !tf_delete_status) return errno = ENOSYS;
    pthread_atfork(NULL, NULL, forget_other_threads);
    return redirect_imports(IMPORTS, folder, tensorflow);
}

#else /* Other systems bind their imports differently, and keep TensorFlow's own waits. */

#define redirect_folder(folder, tensorflow) 0
#define mark_collection(is_starting)
#define mark_exit()
#define busy_threads 0

#endif

static PyObject *redirect(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *folder;
    unsigned long handle;
    if (!PyArg_ParseTuple(arguments, "yk", &folder, &handle)) return NULL;
    if (redirect_folder(folder, (void *)handle))
        return PyErr_SetFromErrnoWithFilename(PyExc_OSError, folder);
    Py_RETURN_NONE;
}

/* In C, because Python would drop a Ctrl-C that is raised in one of these. */
static PyObject *on_collection(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *phase;
    PyObject *details;
    if (!PyArg_ParseTuple(arguments, "sO", &phase, &details)) return NULL;
    mark_collection(strcmp(phase, "start") == 0);
    Py_RETURN_NONE;
}

static PyObject *begin_exit(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    mark_exit();
    Py_RETURN_NONE;
}

static PyObject *is_idle(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    return PyBool_FromLong(busy_threads <= 0);
}

static PyMethodDef METHODS[] = {
    {"redirect", redirect, METH_VARARGS, NULL},
    {"on_collection", on_collection, METH_VARARGS, NULL},
    {"begin_exit", begin_exit, METH_NOARGS, NULL},
    {"is_idle", is_idle, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef MODULE = {PyModuleDef_HEAD_INIT, .m_name = "_waits", .m_methods = METHODS};

PyMODINIT_FUNC PyInit__waits(void) { return PyModule_Create(&MODULE); }
