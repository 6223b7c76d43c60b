// What the files of the extension tandem._native share. The extension converts between Python's
// objects and the structures of tandem.h, and does nothing else.

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tandem.h"

// Outgoing is messages that point into Python's objects, with those objects.
typedef struct {
    tandem_message *messages;
    size_t count;
    PyObject *kept; // A list, or NULL while nothing needs keeping.
} Outgoing;

// These return 0 or an object, or else set an exception and return -1 or NULL.

// In message.c.
int set_up_messages(PyObject *module);
int view_text(PyObject *text, const char *what, PyObject **kept, tandem_bytes *into);
int view_buffer(PyObject *buffer, PyObject **kept, tandem_bytes *into);
int view_messages(PyObject *sequence, Outgoing *into);
PyObject *copy_message(PyObject *type, const tandem_message *from);
PyObject *copy_messages(PyObject *type, const tandem_result *from);
PyObject *copy_event(const tandem_event *from);

// In module.c. It closes the handle if it fails.
PyObject *own_handle(tandem_handle number);
