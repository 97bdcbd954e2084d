project(
  'trunkline',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: [
    'cpp_std=c++20',
    'buildtype=release',
    'warning_level=2',
    'werror=true',
    # Most of a file's time goes on system headers. File-local names must differ within a target.
    'unity=on',
    'unity_size=10',
  ],
)

add_project_arguments(
  '-Wshadow',
  '-Wno-missing-field-initializers',
  '-Wno-subobject-linkage', # In a unity file it takes every source for a header.
  '-fmacro-prefix-map=@0@/='.format(meson.project_source_root()), # So that checkouts share a cache.
  '-DTRUNKLINE_VERSION="@0@"'.format(meson.project_version()),
  language: 'cpp',
)

# Debian's hardening. Fortified calls would get past the sanitizers, and with the stack protector
# GCC 12's ASan misaligns local variables.
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'cpp')
if get_option('b_sanitize') == 'none'
  add_project_arguments(
    '-fstack-protector-strong', '-Werror=format-security', '-D_FORTIFY_SOURCE=2',
    language: 'cpp',
  )
endif

# These save build time, so an unoptimised build must not take them up.
is_optimized = get_option('optimization') != '0'
moderately_optimized = is_optimized ? ['optimization=2'] : []
# For code that no frame passes through: -O3 would double the time that it takes to build.
off_the_fast_path = is_optimized ? ['optimization=1'] : []

fs = import('fs')
root = include_directories('.')
threads = dependency('threads')
json = dependency('nlohmann_json', include_type: 'system')

for_wheel = get_option('wheel')

subdir('base')
subdir('wire')
subdir('cipher')
subdir('tls')
subdir('client')
subdir('python/trunkline')
if for_wheel
  subdir_done()
endif

subdir('routing')
subdir('nic')
subdir('store')
subdir('dataplane')
subdir('ctrl')
subdir('gateway')

# Each feature's folder adds to these.
module_sources = []
worker_sources = []
module_needs = [gateway, openssl]
features = []
foreach line : fs.read('cli/modules.txt').split('\n')
  if line.strip() != '' and not line.startswith('#')
    features += line.strip()
    subdir(line.strip())
  endif
endforeach

subdir('cli')
subdir('perf')

# The linker keeps the first copy of an inline function that it meets, so these go ahead of the
# libraries that are hardly optimised.
fast_path = [
  module_workers_lib, session_lib, dataplane_lib, selector_lib, dpdk_port_lib, reliable_lib,
  uring_lib, tls_lib, wire_lib,
]

# Declared here so that they land at the top of the build folder.
trunklined = executable('trunklined', 'cli/trunklined.cc', link_whole: fast_path, dependencies: doctor, install: true)
trunkline = executable('trunkline', link_whole: cli_lib, dependencies: client_static, install: true)
trunkline_perf = executable('trunkline-perf', link_whole: [fast_path, perf_lib, perf_cli_lib], dependencies: client_static, install: true)
alias_target('programs', trunklined, trunkline, trunkline_perf)
alias_target('libraries', client_lib, python_package)

subdir('cli/manual')
subdir('tests')
