#include "tls/pem.hh"

#include <openssl/pem.h>

#include <filesystem>
#include <system_error>

namespace trunkline::tls {
namespace {

Owned<BIO> open_file(const std::string& path) {
    if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
        throw std::runtime_error(path + " is a directory, not a PEM file");
    }
    if (std::error_code ignored; std::filesystem::is_fifo(path, ignored)) {
        throw std::runtime_error(path + " is a pipe, which a reload could not read again");
    }
    Owned<BIO> file(BIO_new_file(path.c_str(), "re"));
    const int error = errno;
    ERR_clear_error();
    if (!file) {
        throw std::system_error(error, std::generic_category(), "cannot read " + path);
    }
    return file;
}

/// Stands in for OpenSSL's prompt on the terminal, at which a daemon would hang.
int refuse_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* was_asked) {
    *static_cast<bool*>(was_asked) = true;
    return -1;
}

template <typename T>
std::vector<Owned<T>> read_all(const std::string& path,
                               T* (*read)(BIO*, T**, pem_password_cb*, void*),
                               const std::string& kind, const std::string& heading) {
    const Owned<BIO> file = open_file(path);
    std::vector<Owned<T>> found;
    bool is_encrypted = false;
    while (T* next = read(file.get(), nullptr, refuse_passphrase, &is_encrypted)) {
        found.emplace_back(next);
    }
    const bool reached_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    require(reached_end, path + " holds a damaged " + kind);
    ERR_clear_error();
    if (found.empty()) {
        throw std::runtime_error(path + " holds no PEM " + kind + " (BEGIN " + heading + ")");
    }
    return found;
}

} // namespace

std::vector<Owned<X509>> read_certificates(const std::string& path) {
    return read_all(path, PEM_read_bio_X509, "certificate", PEM_STRING_X509);
}

std::vector<Owned<X509_CRL>> read_revocation_lists(const std::string& path) {
    return read_all(path, PEM_read_bio_X509_CRL, "revocation list", PEM_STRING_X509_CRL);
}

Owned<EVP_PKEY> read_key(const std::string& path, const X509& certificate,
                         const std::string& certificate_path) {
    bool is_encrypted = false;
    Owned<EVP_PKEY> key(
        PEM_read_bio_PrivateKey(open_file(path).get(), nullptr, refuse_passphrase, &is_encrypted));
    const bool matches = key && X509_check_private_key(&certificate, key.get()) == 1;
    ERR_clear_error();
    if (is_encrypted) {
        throw std::runtime_error(path + " is encrypted: remove its passphrase with `openssl pkey`");
    }
    if (!key) {
        throw std::runtime_error(path + " holds no PEM private key (BEGIN PRIVATE KEY)");
    }
    if (!matches) {
        throw std::runtime_error("the key in " + path + " does not match the certificate in " +
                                 certificate_path);
    }
    return key;
}

} // namespace trunkline::tls
