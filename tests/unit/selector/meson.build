# RapidCheck has no pkg-config file.
rapidcheck = meson.get_compiler('cpp').find_library('rapidcheck')

test(
  'selector',
  executable(
    'selector_test',
    'command_test.cc',
    'index_test.cc',
    'language_test.cc',
    link_whole: allocations_lib,
    dependencies: [selector, hyperscan, json, rapidcheck, threads, gtest],
    override_options: ['optimization=0'],
  ),
  env: {'TRUNKLINE': trunkline.full_path()},
  depends: trunkline,
  workdir: meson.project_source_root(),
  timeout: 120,
)
