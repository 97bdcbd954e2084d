#include "tls/self_signed.hh"

#include "tls/authority.hh"
#include "tls/issuing.hh"
#include "tls/pem.hh"

namespace trunkline::tls {

Files keep_self_signed(const std::string& dir, const std::string& name, const Subject& subject) {
    Files files = files_of(dir, name);
    files.ca.clear();
    const Owned<X509_NAME> wanted =
        name_of(subject.organization, subject.unit, subject.common_name);
    if (std::filesystem::exists(files.cert) && std::filesystem::exists(files.key)) {
        const Owned<X509> kept = std::move(read_certificates(files.cert).front());
        if (X509_NAME_cmp(X509_get_subject_name(kept.get()), wanted.get()) == 0 &&
            X509_cmp_current_time(X509_get0_notAfter(kept.get())) > 0) {
            return files;
        }
    }
    const Credentials made =
        start_certificate(std::chrono::system_clock::now(), authority_days_default);
    require(X509_set_subject_name(made.certificate.get(), wanted.get()), cannot_make);
    sign(*made.certificate, made,
         {{NID_ext_key_usage, "serverAuth"}, {NID_subject_alt_name, std::string(loopback_names)}});
    std::filesystem::create_directories(dir);
    save(made, files, true);
    return files;
}

} // namespace trunkline::tls
