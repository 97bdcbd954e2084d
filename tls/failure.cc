#include "tls/failure.hh"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace trunkline::tls {

std::string_view explain_certificate_error(int code) {
    switch (code) {
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
        return "the peer's certificate is from a foreign CA";
    case X509_V_ERR_CERT_HAS_EXPIRED:
        return "the peer's certificate, or its CA's, has expired";
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return "the peer's certificate, or its CA's, is not yet valid: check both clocks";
    case X509_V_ERR_INVALID_PURPOSE:
        return "the peer's certificate is not for this use: a client's needs clientAuth, and a "
               "gateway's serverAuth too";
    default:
        return X509_verify_cert_error_string(code);
    }
}

std::string_view explain_protocol_error(unsigned long code) {
    switch (ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_GET_REASON(code) : 0) {
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE:
        return "the peer sent no certificate";
    case SSL_R_WRONG_VERSION_NUMBER:
    case SSL_R_UNKNOWN_PROTOCOL:
    case SSL_R_HTTP_REQUEST:
    case SSL_R_HTTPS_PROXY_REQUEST:
    case SSL_R_PACKET_LENGTH_TOO_LONG:
    case SSL_R_RECORD_LENGTH_MISMATCH:
    case SSL_R_BAD_RECORD_TYPE:
        return not_tls;
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_R_VERSION_TOO_LOW:
    case SSL_R_TLSV1_ALERT_PROTOCOL_VERSION:
        return "the peer does not speak TLS 1.3";
    case SSL_R_DECRYPTION_FAILED_OR_BAD_RECORD_MAC:
        return record_damaged;
    case SSL_R_SSLV3_ALERT_BAD_RECORD_MAC:
        return "a TLS record was damaged on its way to the peer";
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
        return "the peer refused our certificate: it is from a foreign CA";
    case SSL_R_TLSV1_ALERT_DECRYPT_ERROR:
        return "the peer refused our certificate: a signature is wrong, as from a foreign CA";
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
        return "the peer refused our certificate: it has expired";
    case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
        return "the peer refused our certificate: it has been revoked";
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
        return "the peer refused our certificate: it is not yet valid, has bad names, or is not a "
               "gateway's";
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
        return "the peer refused our certificate: it is not for this use";
    default:
        const char* reason = ERR_reason_error_string(code);
        return reason != nullptr ? reason : "TLS failed";
    }
}

std::string_view explain_alert(int code) {
    return explain_protocol_error(ERR_PACK(ERR_LIB_SSL, 0, SSL_AD_REASON_OFFSET + code));
}

} // namespace trunkline::tls
