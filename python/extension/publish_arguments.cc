#include "python/extension/publish_arguments.hh"

namespace trunkline::python {
namespace {

bool read_property_value(PyObject* value, trunkline_property& to) {
    if (PyBool_Check(value)) {
        to.type = TRUNKLINE_BOOL;
        to.integer = value == Py_True ? 1 : 0;
    } else if (PyIndex_Check(value) != 0) {
        // JMS reads an int as a long, but not a long as an int.
        to.integer = PyLong_AsLongLong(value);
        to.type =
            to.integer >= INT32_MIN && to.integer <= INT32_MAX ? TRUNKLINE_INT32 : TRUNKLINE_INT64;
    } else if (PyFloat_Check(value)) {
        to.type = TRUNKLINE_DOUBLE;
        to.real = PyFloat_AS_DOUBLE(value);
    } else if (PyUnicode_Check(value)) {
        Py_ssize_t size = 0;
        to.type = TRUNKLINE_STRING;
        to.string = PyUnicode_AsUTF8AndSize(value, &size);
        to.string_size = static_cast<size_t>(size);
    } else {
        PyErr_Format(PyExc_TypeError, "the property %s must be a bool, int, float or str, not %s",
                     to.name, Py_TYPE(value)->tp_name);
    }
    return PyErr_Occurred() == nullptr;
}

int to_time_to_live(PyObject* seconds, void* milliseconds) {
    if (seconds != Py_None && PyFloat_AsDouble(seconds) <= 0 && PyErr_Occurred() == nullptr) {
        PyErr_SetString(PyExc_ValueError, "a time to live must be positive, or None for no limit");
    }
    int64_t& ms = *static_cast<int64_t*>(milliseconds);
    if (PyErr_Occurred() != nullptr || to_timeout(seconds, &ms) == 0) {
        return 0;
    }
    ms = ms == TRUNKLINE_FOREVER ? 0 : ms;
    return 1;
}

} // namespace

int to_destination(PyObject* object, void* destination) {
    auto& to = *static_cast<trunkline_destination*>(destination);
    if (PyTuple_Check(object)) {
        return PyArg_ParseTuple(object, "si;a Destination has a name and a kind", &to.name,
                                &to.kind);
    }
    if (object != Py_None && !PyUnicode_Check(object)) {
        PyErr_Format(PyExc_TypeError, "a destination must be a str or a Destination, not %s",
                     Py_TYPE(object)->tp_name);
        return 0;
    }
    return PyArg_Parse(object, "z", &to.name);
}

bool PublishArguments::read(PyObject* arguments) {
    trunkline_destination to{};
    PyObject* content = nullptr;
    PyObject* properties = nullptr;
    PyObject* text = nullptr;
    if (PyArg_ParseTuple(arguments, "O&OzOiO&O&OO&O&O&O&O&O&:publish", to_destination, &to,
                         &content, &options.key, &properties, &options.priority, to_time_to_live,
                         &options.time_to_live_ms, to_destination, &options.reply_to, &text,
                         to_flag, &options.more, to_flag, &options.trace, to_flag,
                         &options.telemetry, to_flag, &options.transient, to_flag, &options.retain,
                         to_timeout, &timeout_ms) == 0) {
        return false;
    }
    topic = to.name;
    options.kind = to.kind;
    options.has_priority = true;
    options.text = PyUnicode_Check(content);
    return (text == Py_None || to_flag(text, &options.text) != 0) && body.read(content) &&
           (properties == Py_None || read_properties(properties));
}

bool PublishArguments::read_properties(PyObject* mapping) {
    items_.reset(PyMapping_Items(mapping));
    if (!items_) {
        return false;
    }
    const Py_ssize_t count = PyList_GET_SIZE(items_.get());
    properties_ = static_cast<trunkline_property*>(PyMem_Calloc(count, sizeof *properties_));
    if (properties_ == nullptr) {
        PyErr_NoMemory();
        return false;
    }
    options.properties = properties_;
    options.property_count = static_cast<size_t>(count);
    for (Py_ssize_t i = 0; i < count; ++i) {
        PyObject* value = nullptr;
        if (PyArg_ParseTuple(PyList_GET_ITEM(items_.get(), i), "sO;a property's name must be a str",
                             &properties_[i].name, &value) == 0 ||
            !read_property_value(value, properties_[i])) {
            return false;
        }
    }
    return true;
}

} // namespace trunkline::python
