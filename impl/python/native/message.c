// Messages, from Python's objects to the library's structures and back.

#include "native.h"

#include <stddef.h>
#include <string.h>
#include <structmember.h>

typedef enum { TEXT, SECONDS, SMALL, FLAG, NUMBER } Kind;

// Field is an attribute of tandem.Message that has the same name in tandem_message.
typedef struct {
    const char *name;
    size_t offset;
    Kind kind;
    bool sent;
    PyObject *interned;
} Field;

#define FIELD(name, kind, sent) {#name, offsetof(tandem_message, name), kind, sent, NULL}

static Field fields[] = {
    FIELD(content_type, TEXT, true),
    FIELD(content_encoding, TEXT, true),
    FIELD(reply_to, TEXT, true),
    FIELD(correlation_id, TEXT, true),
    FIELD(ordering_key, TEXT, true),
    FIELD(expiry, SECONDS, true),
    FIELD(delay, SECONDS, true),
    FIELD(priority, SMALL, true),
    FIELD(framing, SMALL, true),
    FIELD(retain, FLAG, true),
    FIELD(transient, FLAG, true),
    FIELD(sender, TEXT, false),
    FIELD(remaining, SECONDS, false),
    FIELD(retained, FLAG, false),
    FIELD(attempt, NUMBER, false),
    FIELD(redelivered, FLAG, false),
    FIELD(dead_letter_reason, TEXT, false),
    FIELD(dead_letter_queue, TEXT, false),
    FIELD(dead_letter_attempts, NUMBER, false),
};
static Field *const fields_end = fields + sizeof fields / sizeof *fields;

static PyObject *topic_name, *payload_name, *attributes_name, *extra_name, *handle_name;

// Core is the base of tandem.Message. It has the fields that every received message has, so that
// most need no dictionary, and no object for a number that is never read.
typedef struct {
    PyObject_HEAD
    PyObject *topic, *payload;
    unsigned long long publisher, sequence, time_ns;
} Core;

static void core_dealloc(Core *self) {
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    Py_XDECREF(self->topic);
    Py_XDECREF(self->payload);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

#define MEMBER(name, kind) {#name, kind, offsetof(Core, name), 0, NULL}

static PyMemberDef core_members[] = {
    MEMBER(topic, T_OBJECT_EX),    MEMBER(payload, T_OBJECT_EX), MEMBER(publisher, T_ULONGLONG),
    MEMBER(sequence, T_ULONGLONG), MEMBER(time_ns, T_ULONGLONG), {0},
};

static PyType_Spec core_spec = {
    .name = "tandem._native.Core",
    .basicsize = sizeof(Core),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, core_dealloc}, {Py_tp_members, core_members}, {0}},
};

static PyObject *core_type;

int set_up_messages(PyObject *module) {
    for (Field *field = fields; field < fields_end; field++) {
        if (!(field->interned = PyUnicode_InternFromString(field->name))) return -1;
    }
    bool ok = (topic_name = PyUnicode_InternFromString("topic")) &&
              (payload_name = PyUnicode_InternFromString("payload")) &&
              (attributes_name = PyUnicode_InternFromString("attributes")) &&
              (extra_name = PyUnicode_InternFromString("extra")) &&
              (handle_name = PyUnicode_InternFromString("_handle")) &&
              (core_type = PyType_FromSpec(&core_spec));
    return ok ? PyModule_AddObjectRef(module, "Core", core_type) : -1;
}

// keep takes over a new reference, which may be NULL after a failure, and returns it borrowed.
static PyObject *keep(PyObject **kept, PyObject *object) {
    if (!object) return NULL;
    if (!*kept) *kept = PyList_New(0);
    int status = *kept ? PyList_Append(*kept, object) : -1;
    Py_DECREF(object);
    return status < 0 ? NULL : object;
}

// keep_array returns zeroed memory that lasts as long as the kept objects.
static void *keep_array(PyObject **kept, Py_ssize_t count, Py_ssize_t size) {
    PyObject *storage = keep(kept, PyByteArray_FromStringAndSize(NULL, count * size));
    return storage ? memset(PyByteArray_AsString(storage), 0, count * size) : NULL;
}

static int wrong_type(PyObject *object, const char *what, const char *wanted) {
    PyErr_Format(PyExc_TypeError, "%s must be %s, not %R", what, wanted, Py_TYPE(object));
    return -1;
}

static int view_bytes(PyObject *bytes, tandem_bytes *into) {
    char *data;
    Py_ssize_t size;
    if (!bytes || PyBytes_AsStringAndSize(bytes, &data, &size) < 0) return -1;
    *into = (tandem_bytes){data, size};
    return 0;
}

// A peer's header need not be UTF-8. Its bytes survive as they do in Python's file names.
int view_text(PyObject *text, const char *what, PyObject **kept, tandem_bytes *into) {
    if (!PyUnicode_Check(text)) return wrong_type(text, what, "a str");
    Py_ssize_t size;
    if ((into->data = PyUnicode_AsUTF8AndSize(text, &size))) {
        into->size = size;
        return 0;
    }
    PyErr_Clear();
    PyObject *encoded = PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
    return view_bytes(keep(kept, encoded), into);
}

static void release_view(PyObject *capsule) {
    Py_buffer *view = PyCapsule_GetPointer(capsule, NULL);
    PyBuffer_Release(view);
    PyMem_Free(view);
}

// keep_view holds a buffer, so that its owner can neither free it nor resize it.
static Py_buffer *keep_view(PyObject **kept, PyObject *buffer) {
    Py_buffer *view = PyMem_Calloc(1, sizeof *view);
    if (!view) return (Py_buffer *)PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(view, NULL, release_view);
    if (!capsule) PyMem_Free(view);
    if (!keep(kept, capsule)) return NULL;
    if (PyObject_GetBuffer(buffer, view, PyBUF_FULL_RO) == 0) return view;
    PyErr_Clear(); // NumPy has no format for dates, but gives their bytes to those who ask for none.
    return PyObject_GetBuffer(buffer, view, PyBUF_STRIDES) == 0 ? view : NULL;
}

// holds_objects looks for the code O in a struct format, outside the names between colons.
static bool holds_objects(const char *format) {
    for (bool in_name = false; format && *format; format++) {
        if (*format == ':') in_name = !in_name;
        if (*format == 'O' && !in_name) return true;
    }
    return false;
}

int view_buffer(PyObject *buffer, PyObject **kept, tandem_bytes *into) {
    if (PyBytes_CheckExact(buffer)) return view_bytes(buffer, into);
    if (!PyObject_CheckBuffer(buffer)) {
        return wrong_type(buffer, "a payload",
                          "bytes or another buffer (see publish_text, _json and _pickle)");
    }
    Py_buffer *view = keep_view(kept, buffer);
    if (!view) return -1;
    if (holds_objects(view->format)) {
        PyErr_SetString(PyExc_TypeError, "an array of objects holds only their addresses: "
                                         "send it with publish_pickle");
        return -1;
    }
    *into = (tandem_bytes){view->buf, view->len};
    if (PyBuffer_IsContiguous(view, 'C')) return 0;
    void *copy = keep_array(kept, view->len, 1);
    into->data = copy;
    return copy ? PyBuffer_ToContiguous(copy, view, view->len, 'C') : -1;
}

static int view_field(const Field *field, PyObject *value, PyObject **kept, void *into) {
    if (field->kind == TEXT) {
        if (view_text(value, field->name, kept, into) < 0) return -1;
        return ((tandem_bytes *)into)->size == 0 || keep(kept, Py_NewRef(value)) ? 0 : -1;
    }
    if (field->kind == FLAG) {
        *(bool *)into = PyObject_IsTrue(value) > 0;
    } else if (value != Py_None && !PyNumber_Check(value)) {
        return wrong_type(value, field->name, "a number");
    } else if (field->kind == SECONDS) {
        *(double *)into = value == Py_None ? 0 : PyFloat_AsDouble(value);
    } else {
        long number = PyLong_AsLong(value);
        if (!PyErr_Occurred() && (number < 0 || number > UINT8_MAX)) {
            PyErr_Format(PyExc_ValueError, "%s cannot be %ld", field->name, number);
        }
        *(uint8_t *)into = number;
    }
    return PyErr_Occurred() ? -1 : 0;
}

static int view_attributes(PyObject *mapping, PyObject **kept, tandem_message *into) {
    if (!PyDict_Check(mapping)) return wrong_type(mapping, "attributes", "a dict");
    PyObject *copy = keep(kept, PyDict_Copy(mapping)), *name, *value;
    if (!copy) return -1;
    tandem_attribute *next = keep_array(kept, PyDict_Size(copy), sizeof *next);
    if (!next) return -1;
    into->attributes = next, into->attribute_count = PyDict_Size(copy);
    for (Py_ssize_t position = 0; PyDict_Next(copy, &position, &name, &value); next++) {
        if (view_text(name, "an attribute's name", kept, &next->name) < 0) return -1;
        if (view_text(value, "an attribute's value", kept, &next->value) < 0) return -1;
    }
    return 0;
}

static int view_extra(PyObject *sequence, PyObject **kept, tandem_message *into) {
    PyObject *copy = keep(kept, PySequence_Tuple(sequence));
    if (!copy) return -1;
    tandem_bytes *frames = keep_array(kept, PyTuple_Size(copy), sizeof *frames);
    if (!frames) return -1;
    into->extra = frames, into->extra_count = PyTuple_Size(copy);
    for (size_t i = 0; i < into->extra_count; i++) {
        if (view_buffer(PyTuple_GetItem(copy, i), kept, &frames[i]) < 0) return -1;
    }
    return 0;
}

// view_unless_empty applies a view function to one of a message's collections.
static int view_unless_empty(PyObject *message, PyObject *name, PyObject **kept,
                             int (*view)(PyObject *, PyObject **, tandem_message *),
                             tandem_message *into) {
    PyObject *value = PyObject_GetAttr(message, name);
    int status = value ? PyObject_IsTrue(value) : -1;
    if (status > 0) status = view(value, kept, into);
    Py_XDECREF(value);
    return status;
}

// view_message takes a Message, or a tuple of a topic and a payload. A Message's fields are
// kept one by one, since another thread may replace them.
static int view_message(PyObject *message, PyObject **kept, tandem_message *into) {
    bool is_pair = PyTuple_Check(message) && PyTuple_Size(message) == 2;
    if (!is_pair && !PyObject_TypeCheck(message, (PyTypeObject *)core_type)) {
        return wrong_type(message, "a message", "a Message, or a tuple of a topic and a payload");
    }
    PyObject *topic =
        is_pair ? PyTuple_GetItem(message, 0) : keep(kept, PyObject_GetAttr(message, topic_name));
    if (!topic || view_text(topic, "a topic", kept, &into->topic) < 0) return -1;
    PyObject *payload =
        is_pair ? PyTuple_GetItem(message, 1) : keep(kept, PyObject_GetAttr(message, payload_name));
    if (!payload || view_buffer(payload, kept, &into->payload) < 0) return -1;
    if (is_pair) return 0;
    for (Field *field = fields; field->sent; field++) {
        PyObject *value = PyObject_GetAttr(message, field->interned);
        int status = value ? view_field(field, value, kept, (char *)into + field->offset) : -1;
        Py_XDECREF(value);
        if (status < 0) return -1;
    }
    if (view_unless_empty(message, attributes_name, kept, view_attributes, into) < 0) return -1;
    return view_unless_empty(message, extra_name, kept, view_extra, into);
}

// The caller releases into->kept, also after a failure.
int view_messages(PyObject *sequence, Outgoing *into) {
    PyObject *copy = keep(&into->kept, PySequence_Tuple(sequence));
    if (!copy) return -1;
    into->count = PyTuple_Size(copy);
    if (into->count == 0) return 0;
    if (!(into->messages = keep_array(&into->kept, into->count, sizeof *into->messages))) return -1;
    for (size_t i = 0; i < into->count; i++) {
        if (view_message(PyTuple_GetItem(copy, i), &into->kept, &into->messages[i]) < 0) return -1;
    }
    return 0;
}

static PyObject *copy_text(tandem_bytes from) {
    return PyUnicode_DecodeUTF8(from.data, from.size, "surrogateescape");
}

static PyObject *copy_bytes(tandem_bytes from) {
    return PyBytes_FromStringAndSize(from.data, from.size);
}

// set takes over a new reference, which may be NULL after a failure.
static int set(PyObject *message, PyObject *name, PyObject *value) {
    int status = value ? PyObject_SetAttr(message, name, value) : -1;
    Py_XDECREF(value);
    return status;
}

// copy_field leaves a field that is zero to the default in the message's class.
static int copy_field(PyObject *message, const Field *field, const void *from) {
    switch (field->kind) {
    case TEXT: {
        tandem_bytes text = *(const tandem_bytes *)from;
        return text.size ? set(message, field->interned, copy_text(text)) : 0;
    }
    case SECONDS: {
        double seconds = *(const double *)from;
        return seconds ? set(message, field->interned, PyFloat_FromDouble(seconds)) : 0;
    }
    case FLAG:
        return *(const bool *)from ? PyObject_SetAttr(message, field->interned, Py_True) : 0;
    default: {
        uint64_t number = field->kind == SMALL ? *(const uint8_t *)from : *(const uint64_t *)from;
        return number ? set(message, field->interned, PyLong_FromUnsignedLongLong(number)) : 0;
    }
    }
}

static PyObject *copy_attributes(const tandem_message *from) {
    PyObject *attributes = PyDict_New();
    for (size_t i = 0; attributes && i < from->attribute_count; i++) {
        PyObject *name = copy_text(from->attributes[i].name);
        PyObject *value = name ? copy_text(from->attributes[i].value) : NULL;
        if (!value || PyDict_SetItem(attributes, name, value) < 0) Py_CLEAR(attributes);
        Py_XDECREF(name);
        Py_XDECREF(value);
    }
    return attributes;
}

static PyObject *copy_extra(const tandem_message *from) {
    PyObject *frames = PyTuple_New(from->extra_count);
    for (size_t i = 0; frames && i < from->extra_count; i++) {
        PyObject *frame = copy_bytes(from->extra[i]);
        if (!frame || PyTuple_SetItem(frames, i, frame) < 0) Py_CLEAR(frames);
    }
    return frames;
}

static int fill_message(PyObject *message, const tandem_message *from) {
    if (from->delivery && set(message, handle_name, own_handle(from->delivery)) < 0) return -1;
    Core *core = (Core *)message;
    core->publisher = from->publisher, core->sequence = from->sequence;
    core->time_ns = from->time_ns;
    if (!(core->topic = copy_text(from->topic))) return -1;
    if (!(core->payload = copy_bytes(from->payload))) return -1;
    if (from->attribute_count && set(message, attributes_name, copy_attributes(from)) < 0) return -1;
    if (from->extra_count && set(message, extra_name, copy_extra(from)) < 0) return -1;
    for (Field *field = fields; field < fields_end; field++) {
        if (copy_field(message, field, (const char *)from + field->offset) < 0) return -1;
    }
    return 0;
}

// copy_message makes an instance without calling __init__, which would cost more than all the rest.
PyObject *copy_message(PyObject *type, const tandem_message *from) {
    if (!PyType_Check(type) || !PyType_IsSubtype((PyTypeObject *)type, (PyTypeObject *)core_type)) {
        return PyErr_Format(PyExc_TypeError, "%R is not a class of messages", type);
    }
    PyObject *message = PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (message && fill_message(message, from) < 0) Py_CLEAR(message);
    return message;
}

PyObject *copy_messages(PyObject *type, const tandem_result *from) {
    PyObject *messages = PyList_New(from->count);
    for (size_t i = 0; messages && i < from->count; i++) {
        PyObject *message = copy_message(type, &from->messages[i]);
        if (!message || PyList_SetItem(messages, i, message) < 0) Py_CLEAR(messages);
    }
    return messages;
}

PyObject *copy_event(const tandem_event *from) {
    return Py_BuildValue("iKNKNN", from->kind, (unsigned long long)from->peer,
                         copy_text(from->topic), (unsigned long long)from->count,
                         copy_text(from->address), copy_text(from->cause));
}
