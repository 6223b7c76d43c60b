// The type Handle, and the loading of the library. src/tandem/_native.pyi describes each function.
//
// A call that may wait or copy much releases the GIL. The others keep it, since that is
// quicker, and is safe because the library never calls back into Python.

#include "native.h"

#include <dlfcn.h>
#include <string.h>

// A payload of this size takes longer to copy than the GIL takes to release.
#define LARGE_PAYLOAD_BYTES (16 << 10)

#define EACH_FUNCTION(X) \
    X(last_error) X(result_free) X(publish) X(receive) X(close) X(call) X(start) X(finish)
#define DECLARE(name) __typeof__(tandem_##name) *name;
static struct { EACH_FUNCTION(DECLARE) } library;

static PyObject *handle_type, *make_error;

typedef struct {
    PyObject_HEAD
    tandem_handle number;
    tandem_result spare; // Memory for the next receive.
    PyObject *kept;      // What the messages of a running call point into.
} Handle;

#define WITHOUT_GIL(statement) \
    do { \
        Py_BEGIN_ALLOW_THREADS statement; \
        Py_END_ALLOW_THREADS \
    } while (0)

static PyObject *raise_failure(tandem_status status) {
    tandem_error failure = *library.last_error(); // A finalizer may replace it from here on.
    PyObject *error = PyObject_CallFunction(
        make_error, "iNOKK", status,
        PyUnicode_DecodeUTF8(failure.text, strlen(failure.text), "backslashreplace"),
        failure.timed_out ? Py_True : Py_False, (unsigned long long)failure.unconfirmed,
        (unsigned long long)failure.published);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

static bool has_arguments(Py_ssize_t count, Py_ssize_t wanted) {
    if (count != wanted) PyErr_Format(PyExc_TypeError, "expected %zd arguments", wanted);
    return count == wanted;
}

PyObject *own_handle(tandem_handle number) {
    Handle *self = (Handle *)PyType_GenericAlloc((PyTypeObject *)handle_type, 0);
    if (self) {
        self->number = number;
    } else {
        library.close(number, 0);
    }
    return (PyObject *)self;
}

static PyObject *handle_free(Handle *self, PyObject *Py_UNUSED(none)) {
    // The objects are taken first, so that a second caller cannot drop them while a call runs.
    tandem_handle number = self->number;
    PyObject *kept = self->kept;
    self->kept = NULL;
    if (number) WITHOUT_GIL(library.close(number, 0));
    Py_XDECREF(kept);
    return Py_NewRef(Py_None);
}

static void handle_dealloc(Handle *self) {
    Py_DECREF(handle_free(self, NULL));
    library.result_free(&self->spare);
    PyObject_Free(self);
    Py_DECREF(handle_type);
}

static PyObject *handle_number(Handle *self, void *Py_UNUSED(none)) {
    return PyLong_FromUnsignedLongLong(self->number);
}

static PyObject *handle_publish(Handle *self, PyObject *const *arguments, Py_ssize_t count) {
    tandem_message message = {0};
    PyObject *kept = NULL, *published = NULL;
    if (has_arguments(count, 2) && view_text(arguments[0], "a topic", &kept, &message.topic) == 0 &&
        view_buffer(arguments[1], &kept, &message.payload) == 0) {
        tandem_status status;
        if (message.payload.size < LARGE_PAYLOAD_BYTES) {
            status = library.publish(self->number, &message, 1, 0);
        } else {
            WITHOUT_GIL(status = library.publish(self->number, &message, 1, 0));
        }
        published = PyBool_FromLong(status == TANDEM_OK);
    }
    Py_XDECREF(kept);
    return published;
}

static PyObject *handle_publish_many(Handle *self, PyObject *messages) {
    Outgoing outgoing = {0};
    PyObject *published = NULL;
    if (view_messages(messages, &outgoing) == 0) {
        tandem_status status;
        WITHOUT_GIL(status = library.publish(self->number, outgoing.messages, outgoing.count, 0));
        published = PyLong_FromSize_t(status == TANDEM_OK ? outgoing.count
                                                          : library.last_error()->published);
    }
    Py_XDECREF(outgoing.kept);
    return published;
}

// take gives one message as itself if the limit is 0, and otherwise a list.
static PyObject *take(Handle *self, PyObject *type, size_t limit) {
    // Making objects can let another thread in, which must not reuse this memory meanwhile.
    tandem_result result = self->spare;
    self->spare = (tandem_result){0};
    tandem_status status = library.receive(self->number, limit ? limit : 1, 0, &result);
    PyObject *taken = status == TANDEM_TIMEOUT ? Py_NewRef(Py_None)
                      : status != TANDEM_OK    ? raise_failure(status)
                      : result.event.kind      ? copy_event(&result.event)
                      : limit                  ? copy_messages(type, &result)
                                               : copy_message(type, result.messages);
    if (result.borrowed || self->spare.storage) {
        library.result_free(&result);
    } else {
        self->spare = result;
    }
    return taken;
}

static PyObject *handle_take(Handle *self, PyObject *type) { return take(self, type, 0); }

static PyObject *handle_take_many(Handle *self, PyObject *const *arguments, Py_ssize_t count) {
    size_t limit = has_arguments(count, 2) ? PyLong_AsSize_t(arguments[1]) : 0;
    return PyErr_Occurred() ? NULL : take(self, arguments[0], limit);
}

static PyObject *copy_outcome(tandem_status status, PyObject *type, tandem_result *result) {
    PyObject *outcome = NULL, *made = NULL, *messages = NULL;
    if (status != TANDEM_OK) {
        raise_failure(status);
    } else if ((made = result->handle ? own_handle(result->handle) : Py_NewRef(Py_None)) &&
               (messages = copy_messages(type, result))) {
        outcome = Py_BuildValue("zOO", result->json, made, messages);
    }
    Py_XDECREF(made);
    Py_XDECREF(messages);
    library.result_free(result);
    return outcome;
}

// view_operation reads the arguments of call and start, which differ only in the last.
static int view_operation(Handle *self, PyObject *arguments, tandem_operation *into,
                          Outgoing *outgoing, double *timeout, PyObject **last) {
    PyObject *messages;
    if (!PyArg_ParseTuple(arguments, "szOdO", &into->name, &into->arguments, &messages, timeout,
                          last) ||
        view_messages(messages, outgoing) < 0) {
        Py_CLEAR(outgoing->kept);
        return -1;
    }
    into->target = self->number;
    into->messages = outgoing->messages;
    into->count = outgoing->count;
    return 0;
}

static PyObject *handle_call(Handle *self, PyObject *arguments) {
    tandem_operation operation;
    Outgoing outgoing = {0};
    double timeout;
    PyObject *type;
    if (view_operation(self, arguments, &operation, &outgoing, &timeout, &type) < 0) return NULL;
    tandem_result result = {0};
    tandem_status status;
    WITHOUT_GIL(status = library.call(&operation, timeout, &result));
    PyObject *outcome = copy_outcome(status, type, &result);
    Py_XDECREF(outgoing.kept);
    return outcome;
}

static PyObject *handle_start(Handle *self, PyObject *arguments) {
    tandem_operation operation;
    Outgoing outgoing = {0};
    double timeout;
    PyObject *notifier;
    if (view_operation(self, arguments, &operation, &outgoing, &timeout, &notifier) < 0) return NULL;
    // The object comes first, since a call must never run with nothing to keep its messages.
    Handle *call = (Handle *)PyType_GenericAlloc((PyTypeObject *)handle_type, 0);
    if (!call) {
        Py_XDECREF(outgoing.kept);
        return NULL;
    }
    call->kept = outgoing.kept;
    bool notifies = PyObject_TypeCheck(notifier, (PyTypeObject *)handle_type);
    tandem_status status = library.start(
        &operation, timeout, notifies ? ((Handle *)notifier)->number : 0, &call->number);
    if (status == TANDEM_OK) return (PyObject *)call;
    raise_failure(status);
    Py_DECREF(call);
    return NULL;
}

static PyObject *handle_finish(Handle *self, PyObject *arguments) {
    double timeout;
    PyObject *type;
    if (!PyArg_ParseTuple(arguments, "dO", &timeout, &type)) return NULL;
    tandem_result result = {0};
    tandem_status status;
    WITHOUT_GIL(status = library.finish(self->number, timeout, &result));
    if (status == TANDEM_PENDING) {
        library.result_free(&result);
        return Py_NewRef(Py_None);
    }
    self->number = 0;
    return copy_outcome(status, type, &result);
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path;
    PyObject *function;
    if (!PyArg_ParseTuple(arguments, "yO", &path, &function)) return NULL;
    void *loaded = dlopen(path, RTLD_NOW | RTLD_LOCAL);
#define FIND(name) || !(library.name = (__typeof__(library.name))dlsym(loaded, "tandem_" #name))
    if (!loaded EACH_FUNCTION(FIND)) return PyErr_Format(PyExc_ImportError, "%s", dlerror());
    Py_XDECREF(make_error);
    make_error = Py_NewRef(function);
    return own_handle(0);
}

#define METHOD(name, flags) {#name, (PyCFunction)(void (*)(void))handle_##name, flags, NULL}

static PyMethodDef handle_methods[] = {
    METHOD(publish, METH_FASTCALL), METHOD(publish_many, METH_O),
    METHOD(take, METH_O),           METHOD(take_many, METH_FASTCALL),
    METHOD(call, METH_VARARGS),     METHOD(start, METH_VARARGS),
    METHOD(finish, METH_VARARGS),   METHOD(free, METH_NOARGS),
    {0},
};

static PyGetSetDef handle_properties[] = {{.name = "number", .get = (getter)handle_number}, {0}};

static PyType_Spec handle_spec = {
    .name = "tandem._native.Handle",
    .basicsize = sizeof(Handle),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, handle_dealloc},
                             {Py_tp_methods, handle_methods},
                             {Py_tp_getset, handle_properties},
                             {0}},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "tandem._native",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){{"load", load, METH_VARARGS, NULL}, {0}},
};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (set_up_messages(module) < 0 || !(handle_type = PyType_FromSpec(&handle_spec)) ||
                   PyModule_AddObjectRef(module, "Handle", handle_type) < 0)) {
        Py_CLEAR(module);
    }
    return module;
}
