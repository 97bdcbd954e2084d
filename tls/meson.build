openssl = dependency('openssl', version: '>=3.0', include_type: 'system')

tls_lib = static_library(
  'tls',
  'authority.cc', 'certificate.cc', 'context.cc', 'failure.cc', 'identity.cc', 'issuing.cc',
  'pem.cc', 'pools.cc', 'revocation.cc', 'self_signed.cc', 'session.cc', 'stream_bio.cc',
  'trust.cc',
  dependencies: [wire, openssl],
)
tls = declare_dependency(link_with: tls_lib, dependencies: wire)
