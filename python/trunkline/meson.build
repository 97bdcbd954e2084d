python_package = []
# An interpreter that is not instrumented cannot load a library that is.
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

# A wheel is for the interpreter that runs pip, which names itself to Meson.
python = import('python').find_installation(for_wheel ? 'python' : '/usr/bin/python3', pure: false)

python_package += python.extension_module(
  '_core',
  '../extension/connection.cc', '../extension/handle.cc', '../extension/message.cc',
  '../extension/module.cc', '../extension/publish_arguments.cc', '../extension/transfers.cc',
  include_directories: root,
  dependencies: [python.dependency().as_system(), for_wheel ? client_static : client],
  link_with: for_wheel ? client_c_lib : [],
  link_args: '-Wl,--exclude-libs=ALL',
  override_options: off_the_fast_path,
  install: true,
  subdir: 'trunkline',
)

python_sources = [
  '__init__.py', '_base.py', '_core.pyi', '_loop.py', 'aio.py', 'client.py', 'errors.py',
  'files.py', 'py.typed', 'values.py',
]
python.install_sources(python_sources, subdir: 'trunkline')
if not for_wheel
  foreach name : python_sources
    python_package += fs.copyfile(name)
  endforeach
endif
