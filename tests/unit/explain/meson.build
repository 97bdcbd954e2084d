test(
  'explain',
  executable(
    'explain_test',
    'diagnosis_test.cc',
    'explanation_test.cc',
    'unwanted_test.cc',
    dependencies: [modules, json, gtest],
    override_options: ['optimization=0'],
  ),
)
