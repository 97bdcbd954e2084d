#include "python/extension/handle.hh"
#include "python/extension/publish_arguments.hh"

namespace trunkline::python {
namespace {

template <typename Work>
trunkline_status with_client(PyObject* self, Work work) {
    Handle& handle = handle_of(self);
    return handle.run([&] { return work(static_cast<trunkline_client*>(handle.native)); });
}

template <typename Work>
PyObject* act(PyObject* self, Work work) {
    return Handle::outcome(with_client(self, work));
}

/// `work` also takes a trunkline_request*.
template <typename Work>
PyObject* start(PyObject* self, Work work) {
    trunkline_request request = 0;
    const trunkline_status status =
        with_client(self, [&](trunkline_client* client) { return work(client, &request); });
    return status == TRUNKLINE_OK ? PyLong_FromUnsignedLongLong(request) : nullptr;
}

PyObject* new_connection(PyTypeObject* type, PyObject* arguments, PyObject* /*keywords*/) {
    PyObject* tuple = nullptr;
    GatewayOptions options;
    if (PyArg_ParseTuple(arguments, "O!O&", &PyTuple_Type, &tuple, to_flag,
                         &options.fields.manual_reconnect) == 0 ||
        !options.read(tuple)) {
        return nullptr;
    }
    // An event loop waits by itself, and runs the handlers then.
    options.fields.should_interrupt = options.fields.manual_reconnect ? nullptr : has_signal_raised;
    const Ref self(new_handle(type));
    if (!self) {
        return nullptr;
    }
    Handle& handle = handle_of(self.get());
    handle.prepare<trunkline_client, trunkline_interrupt, trunkline_close>();
    trunkline_client* client = nullptr;
    const auto status = handle.run([&] { return trunkline_connect(&options.fields, &client); });
    handle.native = client;
    return status == TRUNKLINE_OK ? Py_NewRef(self.get()) : nullptr;
}

PyObject* describe(PyObject* self, PyObject* /*unused*/) {
    const auto* client = static_cast<const trunkline_client*>(handle_of(self).native);
    return handle_of(self).is_usable()
               ? Py_BuildValue("(O&IN)", make_text, trunkline_gateway(client),
                               trunkline_shards(client),
                               PyBool_FromLong(trunkline_is_connected(client) ? 1 : 0))
               : nullptr;
}

PyObject* publish(PyObject* self, PyObject* arguments) {
    PublishArguments frame;
    if (!frame.read(arguments)) {
        return nullptr;
    }
    return act(self, [&](trunkline_client* client) {
        return trunkline_try_publish(client, frame.topic, frame.body.data(), frame.body.size(),
                                     &frame.options, frame.timeout_ms);
    });
}

PyObject* receive(PyObject* self, PyObject* timeout) {
    int64_t ms = 0;
    if (to_timeout(timeout, &ms) == 0) {
        return nullptr;
    }
    trunkline_event* event = nullptr;
    const trunkline_status status = with_client(
        self, [&](trunkline_client* client) { return trunkline_receive(client, ms, &event); });
    if (status == TRUNKLINE_OK) {
        return make_event(event);
    }
    trunkline_event_free(event);
    return status == TRUNKLINE_AGAIN ? Py_NewRef(Py_None) : nullptr;
}

PyObject* settle(PyObject* self, PyObject* arguments) {
    trunkline_event* message = nullptr;
    trunkline_outcome outcome{};
    if (PyArg_ParseTuple(arguments, "O&i", to_message, &message, &outcome) == 0) {
        return nullptr;
    }
    return act(
        self, [&](trunkline_client* client) { return trunkline_settle(client, message, outcome); });
}

PyObject* answer(PyObject* self, PyObject* arguments) {
    trunkline_event* call = nullptr;
    PyObject* content = nullptr;
    Buffer payload;
    if (PyArg_ParseTuple(arguments, "O&O", to_call, &call, &content) == 0 ||
        !payload.read(content)) {
        return nullptr;
    }
    return act(self, [&](trunkline_client* client) {
        return trunkline_answer(client, call, payload.data(), payload.size());
    });
}

PyObject* fail(PyObject* self, PyObject* arguments) {
    trunkline_event* call = nullptr;
    const char* reason = nullptr;
    if (PyArg_ParseTuple(arguments, "O&s:fail", to_call, &call, &reason) == 0) {
        return nullptr;
    }
    return act(self,
               [&](trunkline_client* client) { return trunkline_fail(client, call, reason); });
}

template <auto function>
PyObject* plain(PyObject* self, PyObject* /*unused*/) {
    return act(self, function);
}

/// For a subscription's or a request's.
template <auto function>
PyObject* with_number(PyObject* self, PyObject* number) {
    const unsigned long id = PyLong_AsUnsignedLong(number);
    if (PyErr_Occurred() != nullptr) {
        return nullptr;
    }
    return act(self, [&](trunkline_client* client) { return function(client, id); });
}

PyObject* begin(PyObject* self, PyObject* timeout) {
    int64_t ms = 0;
    if (to_timeout(timeout, &ms) == 0) {
        return nullptr;
    }
    return act(self, [&](trunkline_client* client) { return trunkline_begin(client, ms); });
}

PyObject* descriptor(PyObject* self, PyObject* /*unused*/) {
    int fd = -1;
    const trunkline_status status = with_client(
        self, [&](trunkline_client* client) { return trunkline_descriptor(client, &fd); });
    return status == TRUNKLINE_OK ? PyLong_FromLong(fd) : nullptr;
}

template <auto function>
PyObject* start_timed(PyObject* self, PyObject* timeout) {
    int64_t ms = 0;
    if (to_timeout(timeout, &ms) == 0) {
        return nullptr;
    }
    return start(self, [&](auto* client, auto* request) { return function(client, ms, request); });
}

PyObject* start_subscribe(PyObject* self, PyObject* arguments, PyObject* keywords) {
    static const char* names[] = {"name",      "kind",     "selector", "timeout",  "durable",
                                  "pattern",   "drop",     "adverts",  "retained", "browse",
                                  "exclusive", "prefetch", "priority", nullptr};
    const char* name = nullptr;
    trunkline_subscribe_options options{};
    if (PyArg_ParseTupleAndKeywords(
            arguments, keywords, "zizO&|zzO&O&O&O&O&ii:subscribe", const_cast<char**>(names), &name,
            &options.kind, &options.selector, to_timeout_field, &options.timeout_ms,
            &options.durable_name, &options.pattern, to_flag, &options.drop_when_behind, to_flag,
            &options.adverts, to_flag, &options.retained, to_flag, &options.browse, to_flag,
            &options.exclusive, &options.prefetch, &options.priority) == 0) {
        return nullptr;
    }
    return start(self, [&](auto* client, auto* request) {
        return trunkline_start_subscribe(client, name, &options, request);
    });
}

PyObject* start_remove_durable(PyObject* self, PyObject* arguments) {
    const char* name = nullptr;
    if (PyArg_ParseTuple(arguments, "s:remove_durable", &name) == 0) {
        return nullptr;
    }
    return start(self, [&](auto* client, auto* request) {
        return trunkline_start_remove_durable(client, name, request);
    });
}

PyObject* start_call(PyObject* self, PyObject* arguments) {
    const char* node = nullptr;
    const char* action = nullptr;
    PyObject* content = nullptr;
    Buffer payload;
    trunkline_call_options options{};
    if (PyArg_ParseTuple(arguments, "ssOzO&O&:call", &node, &action, &content, &options.tenant,
                         to_timeout_field, &options.timeout_ms, to_flag, &options.one_way) == 0 ||
        !payload.read(content)) {
        return nullptr;
    }
    return start(self, [&](auto* client, auto* request) {
        return trunkline_start_call(client, node, action, payload.data(), payload.size(), &options,
                                    request);
    });
}

PyObject* start_attach(PyObject* self, PyObject* arguments) {
    const char* name = nullptr;
    int64_t ms = 0;
    if (PyArg_ParseTuple(arguments, "zO&:attach", &name, to_timeout, &ms) == 0) {
        return nullptr;
    }
    return start(self, [&](auto* client, auto* request) {
        return trunkline_start_attach(client, name, ms, request);
    });
}

PyObject* finish(PyObject* self, PyObject* arguments) {
    unsigned long long request = 0;
    int64_t ms = 0;
    if (PyArg_ParseTuple(arguments, "KO&", &request, to_timeout, &ms) == 0) {
        return nullptr;
    }
    trunkline_result* result = nullptr;
    const trunkline_status status = with_client(self, [&](trunkline_client* client) {
        return trunkline_finish(client, request, ms, &result);
    });
    PyObject* made = status == TRUNKLINE_AGAIN ? Py_NewRef(Py_None) : nullptr;
    if (status == TRUNKLINE_OK) {
        made = Py_BuildValue("(y#IO&i)", result->data, static_cast<Py_ssize_t>(result->size),
                             result->subscription, make_text, result->destination.name,
                             result->destination.kind);
    }
    trunkline_result_free(result);
    return made;
}

PyMethodDef connection_methods[] = {
    {"close", close_handle, METH_NOARGS},
    {"stop", stop_handle, METH_NOARGS},
    {"describe", describe, METH_NOARGS},
    {"publish", publish, METH_VARARGS},
    {"receive", receive, METH_O},
    {"settle", settle, METH_VARARGS},
    {"answer", answer, METH_VARARGS},
    {"fail", fail, METH_VARARGS},
    {"unsubscribe", with_number<trunkline_unsubscribe>, METH_O},
    {"begin", begin, METH_O},
    {"rollback", plain<trunkline_rollback>, METH_NOARGS},
    {"descriptor", descriptor, METH_NOARGS},
    {"process", plain<trunkline_process>, METH_NOARGS},
    {"reconnect", plain<trunkline_reconnect>, METH_NOARGS},
    {"start_flush", start_timed<trunkline_start_flush>, METH_O},
    {"start_flush_stored", start_timed<trunkline_start_flush_stored>, METH_O},
    {"start_commit", start_timed<trunkline_start_commit>, METH_O},
    {"start_subscribe", reinterpret_cast<PyCFunction>(slot(start_subscribe)),
     METH_VARARGS | METH_KEYWORDS},
    {"start_remove_durable", start_remove_durable, METH_VARARGS},
    {"start_call", start_call, METH_VARARGS},
    {"start_attach", start_attach, METH_VARARGS},
    {"finish", finish, METH_VARARGS},
    {"abandon", with_number<trunkline_abandon>, METH_O},
    {},
};

} // namespace

bool add_connection(PyObject* module) {
    PyType_Slot slots[] = {{Py_tp_new, slot(new_connection)},
                           {Py_tp_dealloc, slot(free_handle)},
                           {Py_tp_methods, connection_methods},
                           {Py_tp_getset, handle_attributes},
                           {}};
    return add_type(module, "trunkline._core.Connection", sizeof(Handle), slots) != nullptr;
}

} // namespace trunkline::python
