#include "python/extension/module.hh"

namespace trunkline::python {
namespace {

struct Message {
    PyObject base;
    trunkline_event* event;
};

constexpr const char* call_handle_name = "trunkline.Call";

PyTypeObject* message_type = nullptr;

trunkline_event* event_of(PyObject* message) {
    return reinterpret_cast<Message*>(message)->event;
}

void free_message(PyObject* self) {
    trunkline_event_free(event_of(self));
    PyObject_Free(self);
    Py_DECREF(message_type);
}

/// A view holds the message, and the message its frame.
int view_body(PyObject* self, Py_buffer* view, int flags) {
    const trunkline_message& message = *event_of(self)->message;
    return PyBuffer_FillInfo(view, self, const_cast<void*>(message.body),
                             static_cast<Py_ssize_t>(message.size), 1, flags);
}

PyObject* show_message(PyObject* self) {
    const trunkline_message& message = *event_of(self)->message;
    return PyUnicode_FromFormat("<trunkline.Message of %zu bytes on %s>", message.size,
                                message.destination.name);
}

PyObject* make_property(const trunkline_property& property) {
    switch (property.type) {
    case TRUNKLINE_BOOL:
        return PyBool_FromLong(property.integer);
    case TRUNKLINE_FLOAT:
    case TRUNKLINE_DOUBLE:
        return PyFloat_FromDouble(property.real);
    case TRUNKLINE_STRING:
        return PyUnicode_DecodeUTF8(property.string, static_cast<Py_ssize_t>(property.string_size),
                                    "surrogateescape");
    default:
        return PyLong_FromLongLong(property.integer);
    }
}

PyObject* get_properties(PyObject* self, void* /*unused*/) {
    const trunkline_property* properties = nullptr;
    size_t count = 0;
    if (const trunkline_status status = trunkline_properties(event_of(self), &properties, &count)) {
        return raise_error(status, errno);
    }
    const Ref all(PyDict_New());
    for (size_t i = 0; all && i < count; ++i) {
        const Ref name(make_text(properties[i].name));
        const Ref value(name ? make_property(properties[i]) : nullptr);
        // Of two with one name, selectors see the first.
        if (!value || PyDict_SetDefault(all.get(), name.get(), value.get()) == nullptr) {
            return nullptr;
        }
    }
    return Py_XNewRef(all.get());
}

PyObject* get_reply_to(PyObject* self, void* /*unused*/) {
    trunkline_destination to{};
    if (const trunkline_status status = trunkline_reply_to(event_of(self), &to)) {
        return raise_error(status, errno);
    }
    return to.name != nullptr ? make_destination(to) : Py_NewRef(Py_None);
}

using Fields = const trunkline_message&;

template <auto read>
PyObject* get(PyObject* self, void* /*unused*/) {
    return read(*event_of(self)->message);
}

PyObject* text_in(Fields message) {
    return PyUnicode_DecodeUTF8(static_cast<const char*>(message.body),
                                static_cast<Py_ssize_t>(message.size), nullptr);
}

PyObject* expiry_in(Fields message) {
    return message.expires_at_ms != 0
               ? PyFloat_FromDouble(static_cast<double>(message.expires_at_ms) / 1000)
               : Py_NewRef(Py_None);
}

PyObject* truth(bool value) {
    return PyBool_FromLong(value ? 1 : 0);
}

PyGetSetDef message_attributes[] = {
    {"body", [](PyObject* self, void*) { return PyMemoryView_FromObject(self); }},
    {"subscription",
     [](PyObject* self, void*) { return PyLong_FromLong(event_of(self)->subscription); }},
    {"properties", get_properties},
    {"reply_to", get_reply_to},
    {"text", get<text_in>},
    {"expires_at", get<expiry_in>},
    {"topic", get<[](Fields m) { return make_text(m.destination.name); }>},
    {"destination", get<[](Fields m) { return make_destination(m.destination); }>},
    {"priority", get<[](Fields m) { return PyLong_FromLong(m.priority); }>},
    {"key_hash", get<[](Fields m) { return PyLong_FromLong(m.key_hash); }>},
    {"delivery_count", get<[](Fields m) { return PyLong_FromLong(m.delivery_count); }>},
    {"is_text", get<[](Fields m) { return truth(m.is_text); }>},
    {"is_retained", get<[](Fields m) { return truth(m.is_retained); }>},
    {"is_redelivered", get<[](Fields m) { return truth(m.delivery_count > 1); }>},
    {},
};

PyObject* make_gap(uint32_t subscription, const trunkline_gap& gap) {
    PyObject* frames =
        gap.has_frames ? PyLong_FromUnsignedLongLong(gap.frames) : Py_NewRef(Py_None);
    return make_value("Gap", Py_BuildValue("(IsNO&O&)", subscription, gap.cause, frames, make_text,
                                           gap.origin, make_text, gap.reason));
}

PyObject* make_call(const trunkline_incoming_call& call, PyObject* handle) {
    return make_value("Call",
                      Py_BuildValue("(O&O&O&y#NdO)", make_text, call.caller, make_text,
                                    call.caller_tenant, make_text, call.action, call.payload,
                                    static_cast<Py_ssize_t>(call.size), truth(call.is_one_way),
                                    static_cast<double>(call.timeout_ms) / 1000, handle));
}

void free_call_handle(PyObject* handle) {
    trunkline_event_free(
        static_cast<trunkline_event*>(PyCapsule_GetPointer(handle, call_handle_name)));
}

} // namespace

PyObject* make_event(trunkline_event* event) {
    PyObject* made = nullptr;
    if (event->type == TRUNKLINE_MESSAGE) {
        if (Message* message = PyObject_New(Message, message_type)) {
            message->event = event;
            return &message->base;
        }
    } else if (event->type == TRUNKLINE_CALL) {
        if (const Ref handle{PyCapsule_New(event, call_handle_name, free_call_handle)}) {
            return make_call(*event->call, handle.get());
        }
    } else if (event->type == TRUNKLINE_GAP) {
        made = make_gap(event->subscription, *event->gap);
    } else {
        made = make_value("BrowseEnd", Py_BuildValue("(I)", event->subscription));
    }
    trunkline_event_free(event);
    return made;
}

int to_message(PyObject* message, void* event) {
    if (Py_TYPE(message) != message_type) {
        PyErr_Format(PyExc_TypeError, "only a Message can be settled, not %s",
                     Py_TYPE(message)->tp_name);
        return 0;
    }
    *static_cast<trunkline_event**>(event) = event_of(message);
    return 1;
}

int to_call(PyObject* handle, void* event) {
    void* found = PyCapsule_GetPointer(handle, call_handle_name);
    *static_cast<trunkline_event**>(event) = static_cast<trunkline_event*>(found);
    return found != nullptr ? 1 : 0;
}

bool add_message(PyObject* module) {
    PyType_Slot slots[] = {{Py_tp_dealloc, slot(free_message)},
                           {Py_tp_repr, slot(show_message)},
                           {Py_tp_getset, message_attributes},
                           {Py_bf_getbuffer, slot(view_body)},
                           {}};
    message_type = add_type(module, "trunkline.Message", sizeof(Message), slots,
                            Py_TPFLAGS_DISALLOW_INSTANTIATION);
    return message_type != nullptr;
}

} // namespace trunkline::python
