#pragma once

#include "python/extension/module.hh"

namespace trunkline::python {

/// A Python object that owns a handle of the C interface. It lets one call in at a time, and that
/// call runs without the GIL.
struct Handle {
    PyObject base;
    void* native;
    void (*stop)(void* native);
    void (*release)(void* native);
    unsigned forks; // When it was made.
    bool is_busy;
    bool is_closed; // If it is also busy, the call that is running releases it.

    // The rest is a transfer's. The callbacks are borrowed for the length of a call.
    bool has_raised;
    PyObject* on_progress;
    PyObject* on_result;
    int64_t progress_told_at_ms;
    const char* state_told;

    template <typename Native, auto stop_native, auto release_native>
    void prepare() {
        stop = [](void* own) { stop_native(static_cast<Native*>(own)); };
        release = [](void* own) { release_native(static_cast<Native*>(own)); };
    }

    /// Whether a call may begin.
    bool is_usable() const;

    /// TRUNKLINE_OK or TRUNKLINE_AGAIN, or else an exception has been raised.
    template <typename Work>
    trunkline_status run(Work work) {
        if (!is_usable()) {
            return TRUNKLINE_INVALID_ARGUMENT;
        }
        is_busy = true;
        // Not a guard object: at exit Python ends daemon threads in the second of these calls, by
        // an unwinding that a destructor would turn into an abort.
        PyThreadState* const thread = PyEval_SaveThread();
        const trunkline_status status = work();
        const int error_number = errno;
        PyEval_RestoreThread(thread);
        return conclude(status, error_number);
    }

    /// True for TRUNKLINE_OK and False for TRUNKLINE_AGAIN, or null.
    static PyObject* outcome(trunkline_status status) {
        return status <= TRUNKLINE_AGAIN ? PyBool_FromLong(status == TRUNKLINE_OK ? 1 : 0)
                                         : nullptr;
    }

    trunkline_status conclude(trunkline_status status, int error_number);
};

inline Handle& handle_of(PyObject* object) {
    return *reinterpret_cast<Handle*>(object);
}

PyObject* new_handle(PyTypeObject* type);
void free_handle(PyObject* self);
PyObject* stop_handle(PyObject* self, PyObject* unused);
PyObject* close_handle(PyObject* self, PyObject* unused);
extern PyGetSetDef handle_attributes[];

/// For the child of each fork, whose parent goes on using the connections.
void note_fork();

/// Runs Python's signal handlers in the middle of a wait, and is true if one has raised.
bool has_signal_raised(void* unused);

/// The C form of what `options_tuple()` gives, which must outlive it.
class GatewayOptions {
public:
    GatewayOptions() = default;
    GatewayOptions(const GatewayOptions&) = delete;
    ~GatewayOptions() { PyMem_Free(static_cast<void*>(fallbacks_)); }

    bool read(PyObject* tuple);

    trunkline_options fields{};

private:
    const char** fallbacks_ = nullptr;
};

} // namespace trunkline::python
