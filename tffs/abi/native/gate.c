#include "gate.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static atomic_bool is_closed;
static atomic_int calls_inside[2];
static _Thread_local bool is_foreign;
static _Thread_local PyObject *new_interrupt, *interrupt; /* Borrowed, and owned. */

void tffs_close_gate(void) { is_closed = true; }
int tffs_calls_inside(tffs_ThreadKind kind) { return calls_inside[kind]; }
void tffs_raise_later(void* exception) { new_interrupt = exception; }

static int raise_interrupt(void* unused) {
  (void)unused;
  if (!interrupt) return 0;
  PyErr_SetObject((PyObject*)Py_TYPE(interrupt), interrupt);
  Py_CLEAR(interrupt);
  return -1;
}

/* The host may call again, to clean up, before it returns. That call must not take the interrupt. */
static void hold_interrupt(tffs_Visit* visit) {
  visit->interrupt = interrupt;
  interrupt = NULL;
}

static void resume_interrupt(tffs_Visit* visit) {
  if (!interrupt) interrupt = Py_XNewRef(new_interrupt ? new_interrupt : visit->interrupt);
  new_interrupt = NULL;
  Py_XDECREF(visit->interrupt);
  if (interrupt) Py_AddPendingCall(raise_interrupt, NULL);
}

static void forget_other_threads(void) { calls_inside[0] = calls_inside[1] = 0; }

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_other_threads);
}

#ifdef __GLIBC__
static void quit(int status, void* stream) {
  fflush(stream);
  fflush(stderr);
  _exit(status);
}

void tffs_skip_destructors(bool flush_all) { on_exit(quit, flush_all ? NULL : stdout); }
#else
/* Only on_exit is told the exit status. */
void tffs_skip_destructors(bool flush_all) { (void)flush_all; }
#endif

static bool admit(tffs_ThreadKind kind) {
  calls_inside[kind]++; /* Before the check, so that whoever closes the gate sees this call. */
  if (!is_closed) return true;
  calls_inside[kind]--;
  return false;
}

static tffs_ThreadKind this_thread(void) {
  /* Remembered, because cffi gives a foreign thread a lasting state at its first callback. */
  if (!is_foreign && !is_closed) is_foreign = !PyGILState_GetThisThreadState();
  return is_foreign ? TFFS_FOREIGN_THREAD : TFFS_PYTHON_THREAD;
}

bool tffs_enter(tffs_Visit* visit) {
  visit->kind = this_thread();
  if (!admit(visit->kind)) return false;
  if (visit->kind == TFFS_PYTHON_THREAD) {
    /* A destructor may bring us here while an exception unwinds the Python stack. */
    visit->gil = PyGILState_Ensure();
    PyErr_Fetch(&visit->error_type, &visit->error, &visit->traceback);
    hold_interrupt(visit);
  }
  return true;
}

void tffs_leave(tffs_Visit* visit) {
  if (visit->kind == TFFS_PYTHON_THREAD) {
    resume_interrupt(visit);
    PyErr_Restore(visit->error_type, visit->error, visit->traceback);
    PyGILState_Release(visit->gil);
  }
  calls_inside[visit->kind]--;
}

void (*tffs_python_log)(int severity, const char* message);

void tffs_log(int severity, const char* message) {
  tffs_Visit visit;
  if (!tffs_enter(&visit)) return;
  tffs_python_log(severity, message);
  tffs_leave(&visit);
}

typedef struct {
  void (*callback)(uint64_t);
  uint64_t argument;
  atomic_int owners; /* The thread that asked and the one that runs it. The last one frees it. */
  atomic_bool has_started;
} Errand;

static void disown(Errand* errand) {
  if (--errand->owners == 0) free(errand);
}

static void* run_errand(void* data) {
  Errand* errand = data;
  PyGILState_STATE gil = PyGILState_Ensure();
  errand->has_started = true;
  errand->callback(errand->argument);
  PyGILState_Release(gil);
  disown(errand);
  calls_inside[TFFS_FOREIGN_THREAD]--;
  return NULL;
}

static void hand_over(void (*callback)(uint64_t), uint64_t argument, int patience) {
  if (!admit(TFFS_FOREIGN_THREAD)) return;
  Errand* errand = malloc(sizeof *errand);
  if (!errand) abort();
  *errand = (Errand){callback, argument, 2, false};
  pthread_t thread;
  if (pthread_create(&thread, NULL, run_errand, errand) == 0) {
    pthread_detach(thread);
  } else {
    run_errand(errand);
  }
  const struct timespec millisecond = {.tv_nsec = 1000000};
  for (long waited = 0; patience && errand->owners > 1; waited++) {
    if (waited >= patience * 1000 && !errand->has_started) break;
    nanosleep(&millisecond, NULL);
  }
  disown(errand);
}

void tffs_call_or_hand_over(void (*callback)(uint64_t), uint64_t argument, int patience) {
  tffs_Visit visit;
  if (this_thread() == TFFS_FOREIGN_THREAD) {
    hand_over(callback, argument, patience);
  } else if (tffs_enter(&visit)) {
    callback(argument);
    tffs_leave(&visit);
  }
}
