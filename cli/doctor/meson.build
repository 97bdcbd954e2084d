doctor_lib = static_library(
  'doctor',
  'checkup.cc', 'commands.cc', 'judge_cores.cc', 'judge_devices.cc', 'judge_links.cc',
  'judge_memory.cc', 'probes.cc', 'survey.cc',
  cpp_args: hardening,
  dependencies: [modules, json],
  override_options: ['optimization=0'],
)
doctor = declare_dependency(link_with: doctor_lib, dependencies: modules)
