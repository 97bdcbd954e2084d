openssl = dependency('openssl', version: '>=3.0', include_type: 'system')
ipsec_mb = []
if host_machine.cpu_family() == 'x86_64' and not for_wheel
  ipsec_mb = declare_dependency(
    dependencies: meson.get_compiler('cpp').find_library('IPSec_MB', has_headers: 'intel-ipsec-mb.h'),
    compile_args: '-DTRUNKLINE_IPSEC_MB',
  )
endif

cipher_lib = static_library(
  'cipher',
  'aead.cc', 'ipsec_mb_aead.cc', 'openssl_aead.cc', 'traffic_key.cc',
  dependencies: [base, openssl, ipsec_mb],
)
cipher = declare_dependency(link_with: cipher_lib, dependencies: base)
