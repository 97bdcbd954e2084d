project(
  'trunkline',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=2', 'werror=true'],
)

add_project_arguments(
  '-Wshadow',
  '-Wno-missing-field-initializers',
  '-DTRUNKLINE_VERSION="@0@"'.format(meson.project_version()),
  language: 'cpp',
)

root = include_directories('.')
threads = dependency('threads')

subdir('wire')

subdir('tests')
