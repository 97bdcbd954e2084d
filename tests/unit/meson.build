subdir('wire')
