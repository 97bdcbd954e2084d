doctor_lib = static_library(
  'doctor',
  'checkup.cc', 'commands.cc', 'huge_pages.cc', 'judge_cores.cc', 'judge_devices.cc',
  'judge_links.cc', 'judge_memory.cc', 'judge_places.cc', 'port_needs.cc', 'probes.cc', 'setup.cc',
  'survey.cc', 'survey_drivers.cc',
  dependencies: [modules, json],
  override_options: ['optimization=0', 'unity_size=13'],
)
doctor = declare_dependency(link_with: doctor_lib, dependencies: modules)
install_data('as-service', install_dir: 'libexec/trunkline')
