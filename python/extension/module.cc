#include "python/extension/module.hh"

#include "python/extension/handle.hh"

#include <pthread.h>

namespace trunkline::python {
namespace {

PyObject* values_module = nullptr;
PyObject* errors_module = nullptr;

PyModuleDef definition{PyModuleDef_HEAD_INIT, "trunkline._core", nullptr, -1};

bool fill(PyObject* module) {
    values_module = PyImport_ImportModule("trunkline.values");
    if (values_module == nullptr) {
        return false;
    }
    errors_module = PyImport_ImportModule("trunkline.errors");
    return errors_module != nullptr && add_message(module) && add_connection(module) &&
           add_transfers(module) &&
           PyModule_AddStringConstant(module, "VERSION", TRUNKLINE_VERSION) == 0;
}

} // namespace

PyObject* make_value(const char* name, PyObject* arguments) {
    const Ref owned(arguments);
    const Ref type(owned ? PyObject_GetAttrString(values_module, name) : nullptr);
    return type ? PyObject_CallObject(type.get(), arguments) : nullptr;
}

PyObject* make_text(const char* text) {
    return PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(strlen(text)), "surrogateescape");
}

PyObject* make_destination(const trunkline_destination& destination) {
    return make_value("Destination",
                      Py_BuildValue("(O&N)", make_text, destination.name,
                                    make_value("Kind", Py_BuildValue("(i)", destination.kind))));
}

PyObject* raise_error(trunkline_status status, int error_number) {
    const Ref error(PyObject_CallMethod(errors_module, "error_for", "iyi", status,
                                        trunkline_last_error(), error_number));
    if (error) {
        PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
    }
    return nullptr;
}

int to_flag(PyObject* object, void* flag) {
    const int truth = PyObject_IsTrue(object);
    *static_cast<bool*>(flag) = truth > 0;
    return truth >= 0 ? 1 : 0;
}

int to_timeout(PyObject* seconds, void* milliseconds) {
    constexpr double finite_ms_max = 1e18;
    const double ms = seconds == Py_None ? finite_ms_max : ceil(1000 * PyFloat_AsDouble(seconds));
    if (PyErr_Occurred() != nullptr) {
        return 0;
    }
    if (__builtin_isnan(ms)) {
        PyErr_SetString(PyExc_ValueError, "a timeout must be a number");
        return 0;
    }
    *static_cast<int64_t*>(milliseconds) =
        ms >= finite_ms_max ? TRUNKLINE_FOREVER : static_cast<int64_t>(fmax(ms, 0));
    return 1;
}

int to_timeout_field(PyObject* seconds, void* milliseconds) {
    const int is_read = to_timeout(seconds, milliseconds);
    int64_t& ms = *static_cast<int64_t*>(milliseconds);
    ms = ms == 0 ? 1 : ms;
    return is_read;
}

PyTypeObject* add_type(PyObject* module, const char* name, size_t size, PyType_Slot* slots,
                       unsigned flags) {
    PyType_Spec spec{name, static_cast<int>(size), 0,
                     static_cast<unsigned>(Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE) | flags,
                     slots};
    const Ref made(PyType_FromSpec(&spec));
    auto* type = reinterpret_cast<PyTypeObject*>(made.get());
    return made && PyModule_AddType(module, type) == 0 ? type : nullptr;
}

} // namespace trunkline::python

PyMODINIT_FUNC PyInit__core() {
    using namespace trunkline::python;
    ::pthread_atfork(nullptr, nullptr, note_fork);
    const Ref module(PyModule_Create(&definition));
    return module && fill(module.get()) ? Py_NewRef(module.get()) : nullptr;
}
