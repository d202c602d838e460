/* Every call from C into Python passes this gate, which closes before the interpreter goes away. */
#ifndef TFFS_GATE_H_
#define TFFS_GATE_H_

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

/* cffi: begin */

/* Foreign threads are those that Python did not start. */
typedef enum { TFFS_PYTHON_THREAD, TFFS_FOREIGN_THREAD } tffs_ThreadKind;

void tffs_close_gate(void);
int tffs_calls_inside(tffs_ThreadKind kind);
/* Makes the process end without running the C exit handlers and destructors registered so far.
 * Of the stdio streams, it flushes all or only stdout and stderr. */
void tffs_skip_destructors(bool flush_all);
/* For a callback on the main thread: raises this exception, which must outlive the callback, once
 * the thread is back in the code that called the host. */
void tffs_raise_later(void* exception);

extern void (*tffs_python_log)(int severity, const char* message);
void tffs_log(int severity, const char* message);

/* cffi: end */

typedef struct {
  tffs_ThreadKind kind;
  PyGILState_STATE gil;
  PyObject *error_type, *error, *traceback, *interrupt;
} tffs_Visit;

/* False if the gate is closed. Otherwise tffs_leave must follow. */
bool tffs_enter(tffs_Visit* visit);
void tffs_leave(tffs_Visit* visit);

/* Calls into Python without making a foreign thread wait for the GIL, whose holder may be waiting
 * for that thread. With some `patience`, the thread waits that many seconds for the call to start,
 * and if it does, for its end. */
void tffs_call_or_hand_over(void (*callback)(uint64_t), uint64_t argument, int patience);

#endif
