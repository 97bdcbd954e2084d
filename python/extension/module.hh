#pragma once

// The compiled part of the Python package: the C interface, call for call. `_core.pyi` declares it.
//
// A function that fails sets Python's error and gives null, false or 0.

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <trunkline/client.h>

namespace trunkline::python {

/// Owns a reference.
class Ref {
public:
    explicit Ref(PyObject* object = nullptr) : object_(object) {}
    Ref(const Ref&) = delete;
    ~Ref() { Py_XDECREF(object_); }

    void reset(PyObject* object) { Py_XSETREF(object_, object); }
    explicit operator bool() const { return object_ != nullptr; }
    PyObject* get() const { return object_; }

private:
    PyObject* object_;
};

/// Gives `trunkline.values.NAME(*arguments)`, and takes over that tuple, which may be null.
PyObject* make_value(const char* name, PyObject* arguments);
/// Bytes that are not UTF-8 become surrogates, as in a file's name.
PyObject* make_text(const char* text);
PyObject* make_destination(const trunkline_destination& destination);

/// Raises the exception for a status that this thread has just been given.
PyObject* raise_error(trunkline_status status, int error_number);

/// A converter for "O&", to bool.
int to_flag(PyObject* object, void* flag);
/// Converters for "O&", from seconds or None to int64_t milliseconds. The second is for fields of
/// options, where 0 would mean the default.
int to_timeout(PyObject* seconds, void* milliseconds);
int to_timeout_field(PyObject* seconds, void* milliseconds);

/// The bytes of a str, or of anything with a contiguous buffer, where they lie.
class Buffer {
public:
    Buffer() = default;
    Buffer(const Buffer&) = delete;
    ~Buffer() { PyBuffer_Release(&view_); }

    bool read(PyObject* object) {
        if (PyUnicode_Check(object)) {
            view_.buf = const_cast<char*>(PyUnicode_AsUTF8AndSize(object, &view_.len));
            return view_.buf != nullptr;
        }
        return PyObject_GetBuffer(object, &view_, PyBUF_SIMPLE) == 0;
    }
    const void* data() const { return view_.buf; }
    size_t size() const { return static_cast<size_t>(view_.len); }

private:
    Py_buffer view_{};
};

/// A Message, a Gap, a Call or a BrowseEnd. It takes over the event.
PyObject* make_event(trunkline_event* event);
/// Converters for "O&", to trunkline_event*: from a Message, and from a Call's handle.
int to_message(PyObject* message, void* event);
int to_call(PyObject* handle, void* event);

/// Each of these adds its types to the module.
bool add_message(PyObject* module);
bool add_connection(PyObject* module);
bool add_transfers(PyObject* module);

PyTypeObject* add_type(PyObject* module, const char* name, size_t size, PyType_Slot* slots,
                       unsigned flags = 0);

template <typename Function>
void* slot(Function* function) {
    return reinterpret_cast<void*>(function);
}

} // namespace trunkline::python
