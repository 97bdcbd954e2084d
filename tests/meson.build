gtest = dependency('gtest_main', include_type: 'system')
gmock = dependency('gmock', include_type: 'system')

subdir('unit')
subdir('sim')
subdir('fuzz')
subdir('system')
