#include "python/extension/handle.hh"

namespace trunkline::python {
namespace {

/// A transfer waits for the GIL each time that it tells of its progress.
constexpr int64_t progress_spacing_ms = 100;

PyObject* make_file_result(const trunkline_file_result& result) {
    using Count = unsigned long long;
    return make_value("FileResult",
                      Py_BuildValue("(O&KO&sO&O&KO&)", make_text, result.name, Count{result.size},
                                    make_text, result.hash, result.state, make_text, result.reason,
                                    make_text, result.digest, Count{result.resumed_at}, make_text,
                                    result.peer));
}

PyObject* make_file_progress(const trunkline_file_progress& progress) {
    using Count = unsigned long long;
    return make_value("FileProgress",
                      Py_BuildValue("(KO&KKsO&)", Count{progress.files}, make_text, progress.name,
                                    Count{progress.done_bytes}, Count{progress.total_bytes},
                                    progress.state, make_text, progress.waiting_for));
}

/// An exception stops the transfer, and comes out of the call that was running it.
template <typename Make>
void tell(Handle& handle, PyObject* callback, Make make) {
    if (callback == nullptr || callback == Py_None) {
        return;
    }
    const PyGILState_STATE gil = PyGILState_Ensure();
    if (PyErr_Occurred() == nullptr) {
        PyObject* news = make();
        PyObject* returned = news != nullptr ? PyObject_CallOneArg(callback, news) : nullptr;
        if (returned == nullptr) {
            handle.has_raised = true;
            handle.stop(handle.native);
        }
        Py_XDECREF(returned);
        Py_XDECREF(news);
    }
    PyGILState_Release(gil);
}

/// It stops the transfer once, and then lets it wait, since a sender has a goodbye to say.
bool stop_if_signal_raised(void* context) {
    Handle& handle = *static_cast<Handle*>(context);
    if (handle.native == nullptr) {
        return has_signal_raised(nullptr);
    }
    if (!handle.has_raised && has_signal_raised(nullptr)) {
        handle.has_raised = true;
        handle.stop(handle.native);
    }
    return false;
}

void tell_progress(void* context, const trunkline_file_progress* progress) {
    Handle& handle = *static_cast<Handle*>(context);
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    const int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
    if (progress->state != handle.state_told ||
        now_ms - handle.progress_told_at_ms >= progress_spacing_ms) {
        handle.state_told = progress->state;
        handle.progress_told_at_ms = now_ms;
        stop_if_signal_raised(context); // Hashing does not wait, and can take long.
        tell(handle, handle.on_progress, [&] { return make_file_progress(*progress); });
    }
}

void tell_result(void* context, const trunkline_file_result* result) {
    Handle& handle = *static_cast<Handle*>(context);
    tell(handle, handle.on_result, [&] { return make_file_result(*result); });
}

template <typename Native, auto open, auto stop, auto close, typename Options>
PyObject* open_transfer(PyTypeObject* type, PyObject* tuple, const char* target, Options options) {
    GatewayOptions gateway;
    const Ref self(gateway.read(tuple) ? new_handle(type) : nullptr);
    if (!self) {
        return nullptr;
    }
    Handle& handle = handle_of(self.get());
    handle.prepare<Native, stop, close>();
    gateway.fields.should_interrupt = stop_if_signal_raised;
    gateway.fields.context = options.context = &handle;
    options.on_progress = tell_progress;
    Native* native = nullptr;
    const auto status =
        handle.run([&] { return open(&gateway.fields, target, &options, &native); });
    handle.native = native;
    return status == TRUNKLINE_OK ? Py_NewRef(self.get()) : nullptr;
}

template <typename Work>
trunkline_status run_transfer(Handle& handle, PyObject* on_progress, PyObject* on_result,
                              Work work) {
    return handle.run([&] {
        handle.has_raised = false;
        handle.on_progress = on_progress;
        handle.on_result = on_result;
        const trunkline_status status = work();
        handle.on_progress = handle.on_result = nullptr;
        return status;
    });
}

PyObject* new_sender(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
    PyObject* gateway = nullptr;
    const char* receiver = nullptr;
    trunkline_file_sender_options options{};
    if (PyArg_ParseTuple(arguments, "O!ssO&O&:FileSender", &PyTuple_Type, &gateway, &receiver,
                         &options.hash, to_timeout_field, &options.start_timeout_ms,
                         to_timeout_field, &options.timeout_ms) == 0) {
        return nullptr;
    }
    return open_transfer<trunkline_file_sender, trunkline_file_sender_open,
                         trunkline_file_sender_stop, trunkline_file_sender_close>(
        type, gateway, receiver, options);
}

PyObject* send_file(PyObject* self, PyObject* arguments) {
    const char* path = nullptr;
    const char* name = nullptr;
    PyObject* on_progress = nullptr;
    if (PyArg_ParseTuple(arguments, "yyO", &path, &name, &on_progress) == 0) {
        return nullptr;
    }
    Handle& handle = handle_of(self);
    PyObject* made = nullptr;
    const trunkline_status status = run_transfer(handle, on_progress, nullptr, [&] {
        trunkline_file_result result{};
        const trunkline_status sent = trunkline_file_send(
            static_cast<trunkline_file_sender*>(handle.native), path, name, &result);
        if (sent == TRUNKLINE_OK) { // Now, since the sender may be closed as the call ends.
            const PyGILState_STATE gil = PyGILState_Ensure();
            made = PyErr_Occurred() == nullptr ? make_file_result(result) : nullptr;
            PyGILState_Release(gil);
        }
        return sent;
    });
    return status == TRUNKLINE_OK ? made : nullptr;
}

PyObject* new_receiver(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
    PyObject* gateway = nullptr;
    const char* folder = nullptr;
    Py_ssize_t window_bytes = 0;
    Py_ssize_t count = 0;
    trunkline_file_receiver_options options{.on_result = tell_result};
    if (PyArg_ParseTuple(arguments, "O!yO&nn:FileReceiver", &PyTuple_Type, &gateway, &folder,
                         to_flag, &options.overwrite, &window_bytes, &count) == 0) {
        return nullptr;
    }
    if (window_bytes < 1 || count < 0) {
        PyErr_SetString(PyExc_ValueError, "a window must be positive, and a count not negative");
        return nullptr;
    }
    options.window_bytes = static_cast<uint64_t>(window_bytes);
    options.count = static_cast<uint64_t>(count);
    return open_transfer<trunkline_file_receiver, trunkline_file_receiver_open,
                         trunkline_file_receiver_stop, trunkline_file_receiver_close>(
        type, gateway, folder, options);
}

PyObject* attach_receiver(PyObject* self, PyObject* arguments) {
    const char* name = nullptr;
    if (PyArg_ParseTuple(arguments, "z:attach", &name) == 0) {
        return nullptr;
    }
    Handle& handle = handle_of(self);
    trunkline_result* result = nullptr;
    const trunkline_status status = handle.run([&] {
        return trunkline_file_receiver_attach(static_cast<trunkline_file_receiver*>(handle.native),
                                              name, &result);
    });
    PyObject* node = status == TRUNKLINE_OK ? make_text(result->data) : nullptr;
    trunkline_result_free(result);
    return node;
}

PyObject* run_receiver(PyObject* self, PyObject* arguments) {
    PyObject* on_progress = nullptr;
    PyObject* on_result = nullptr;
    if (PyArg_ParseTuple(arguments, "OO", &on_progress, &on_result) == 0) {
        return nullptr;
    }
    Handle& handle = handle_of(self);
    return Handle::outcome(run_transfer(handle, on_progress, on_result, [&] {
        return trunkline_file_receiver_run(static_cast<trunkline_file_receiver*>(handle.native));
    }));
}

PyMethodDef sender_methods[] = {{"close", close_handle, METH_NOARGS},
                                {"stop", stop_handle, METH_NOARGS},
                                {"send", send_file, METH_VARARGS},
                                {}};

PyMethodDef receiver_methods[] = {{"close", close_handle, METH_NOARGS},
                                  {"stop", stop_handle, METH_NOARGS},
                                  {"attach", attach_receiver, METH_VARARGS},
                                  {"run", run_receiver, METH_VARARGS},
                                  {}};

bool add_transfer(PyObject* module, const char* name, newfunc make, PyMethodDef* methods) {
    PyType_Slot slots[] = {
        {Py_tp_new, slot(make)}, {Py_tp_dealloc, slot(free_handle)}, {Py_tp_methods, methods}, {}};
    return add_type(module, name, sizeof(Handle), slots) != nullptr;
}

} // namespace

bool add_transfers(PyObject* module) {
    return add_transfer(module, "trunkline._core.Sender", new_sender, sender_methods) &&
           add_transfer(module, "trunkline._core.Receiver", new_receiver, receiver_methods);
}

} // namespace trunkline::python
