module_sources += files('module.cc', 'viewer.cc')
module_sources += custom_target(
  input: files(
    'page/dom.js', 'page/feed.js', 'page/flips.js', 'page/format.js', 'page/graph.js',
    'page/icon.svg', 'page/index.html', 'page/labels.js', 'page/layout.js', 'page/main.js',
    'page/mesh.js', 'page/panels.js', 'page/rates.js', 'page/style.css',
  ),
  output: 'page_files.cc',
  command: [import('python').find_installation(), files('embed.py'), '@INPUT@'],
  capture: true,
)
