tls_lib = static_library(
  'tls',
  'authority.cc', 'certificate.cc', 'context.cc', 'failure.cc', 'identity.cc', 'issuing.cc',
  'openssl_records.cc', 'own_fault.cc', 'pem.cc', 'pools.cc', 'record_reader.cc', 'record_writer.cc', 'revocation.cc', 'self_signed.cc',
  'session.cc', 'stream_bio.cc', 'trust.cc',
  dependencies: [cipher, wire, openssl],
)
tls = declare_dependency(link_with: tls_lib, dependencies: [cipher, wire])
