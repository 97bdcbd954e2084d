#include "python/extension/handle.hh"

namespace trunkline::python {
namespace {

unsigned forks_so_far = 0;

bool is_ours(const Handle& handle) {
    return handle.native != nullptr && handle.forks == forks_so_far;
}

/// A child must not: it would say goodbye on its parent's connection.
void release_native(Handle& handle) {
    if (is_ours(handle)) {
        handle.release(handle.native);
    }
    handle.native = nullptr;
}

PyObject* get_is_closed(PyObject* self, void* /*unused*/) {
    return PyBool_FromLong(handle_of(self).is_closed ? 1 : 0);
}

PyObject* get_is_busy(PyObject* self, void* /*unused*/) {
    const Handle& handle = handle_of(self);
    return PyBool_FromLong(handle.is_busy || handle.forks != forks_so_far ? 1 : 0);
}

} // namespace

PyGetSetDef handle_attributes[] = {{"is_closed", get_is_closed}, {"is_busy", get_is_busy}, {}};

void note_fork() {
    ++forks_so_far;
}

bool Handle::is_usable() const {
    if (is_closed) {
        PyErr_SetString(PyExc_ValueError, "the client is closed");
    } else if (forks != forks_so_far) {
        PyErr_SetString(PyExc_RuntimeError,
                        "the client belongs to the parent process: make another after a fork");
    } else if (is_busy) {
        PyErr_SetString(PyExc_RuntimeError,
                        "the client is in another call: give each thread a client of its own");
    } else {
        return true;
    }
    return false;
}

trunkline_status Handle::conclude(trunkline_status status, int error_number) {
    is_busy = false;
    if (is_closed) {
        release_native(*this);
    }
    if (PyErr_Occurred() != nullptr) { // From a signal handler or a callback.
        return TRUNKLINE_INTERRUPTED;
    }
    if (status > TRUNKLINE_AGAIN) {
        raise_error(status, error_number);
    }
    return status;
}

PyObject* new_handle(PyTypeObject* type) {
    PyObject* made = PyType_GenericAlloc(type, 0);
    if (made != nullptr) {
        handle_of(made).forks = forks_so_far;
    }
    return made;
}

void free_handle(PyObject* self) {
    PyTypeObject* type = Py_TYPE(self);
    release_native(handle_of(self));
    type->tp_free(self);
    Py_DECREF(type);
}

PyObject* stop_handle(PyObject* self, PyObject* /*unused*/) {
    if (const Handle& handle = handle_of(self); is_ours(handle)) {
        handle.stop(handle.native);
    }
    Py_RETURN_NONE;
}

PyObject* close_handle(PyObject* self, PyObject* /*unused*/) {
    Handle& handle = handle_of(self);
    handle.is_closed = true;
    if (!handle.is_busy) {
        release_native(handle);
    }
    return stop_handle(self, nullptr);
}

bool has_signal_raised(void* /*unused*/) {
    if (::gettid() != ::getpid()) { // Python runs handlers on the main thread alone.
        return false;
    }
    const PyGILState_STATE gil = PyGILState_Ensure();
    const bool has_raised = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
    PyGILState_Release(gil);
    return has_raised;
}

bool GatewayOptions::read(PyObject* tuple) {
    PyObject* fallbacks = nullptr;
    Py_ssize_t queue_bytes = 0;
    int shared_memory = 0;
    if (PyArg_ParseTuple(tuple, "yyyyyyO!O&O&np", &fields.socket_path, &fields.address,
                         &fields.tls_ca, &fields.tls_cert, &fields.tls_key, &fields.tls_crl,
                         &PyTuple_Type, &fallbacks, to_timeout_field, &fields.connect_timeout_ms,
                         to_timeout, &fields.reconnect_timeout_ms, &queue_bytes,
                         &shared_memory) == 0) {
        return false;
    }
    if (queue_bytes < 1) {
        PyErr_SetString(PyExc_ValueError, "receive_queue_bytes must be positive");
        return false;
    }
    fields.receive_queue_bytes = static_cast<size_t>(queue_bytes);
    fields.no_reconnect = fields.reconnect_timeout_ms == 0;
    fields.no_shared_memory = shared_memory == 0;

    const Py_ssize_t count = PyTuple_GET_SIZE(fallbacks);
    fallbacks_ = static_cast<const char**>(PyMem_Calloc(count + 1, sizeof(char*)));
    if (fallbacks_ == nullptr) {
        PyErr_NoMemory();
        return false;
    }
    fields.fallbacks = fallbacks_;
    for (Py_ssize_t i = 0; i < count; ++i) {
        if (PyArg_Parse(PyTuple_GET_ITEM(fallbacks, i), "y", &fallbacks_[i]) == 0) {
            return false;
        }
    }
    return true;
}

} // namespace trunkline::python
