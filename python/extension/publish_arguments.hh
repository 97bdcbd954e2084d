#pragma once

#include "python/extension/module.hh"

namespace trunkline::python {

/// The arguments of `Connection.publish`, in C. They point into the tuple, which must outlive them.
class PublishArguments {
public:
    PublishArguments() = default;
    PublishArguments(const PublishArguments&) = delete;
    ~PublishArguments() { PyMem_Free(properties_); }

    bool read(PyObject* arguments);

    const char* topic = nullptr;
    Buffer body;
    trunkline_publish_options options{};
    int64_t timeout_ms = 0;

private:
    bool read_properties(PyObject* mapping);

    Ref items_; // Another thread may change the mapping itself.
    trunkline_property* properties_ = nullptr;
};

/// A converter for "O&", to trunkline_destination: from a topic's name, a Destination or None.
int to_destination(PyObject* object, void* destination);

} // namespace trunkline::python
