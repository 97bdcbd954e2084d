man = get_option('mandir')
bash_completions = get_option('datadir') / 'bash-completion/completions'

# From the programs' --help and the page of keys, so that they cannot drift from either.
manual = custom_target(
  'manual',
  input: ['generate.py', '../../docs/configuration.md'],
  depend_files: ['bash.in', 'candidates.sh', 'completion.py', 'man.py', 'sources.py', 'zsh.in'],
  output: ['trunkline.1', 'trunkline-perf.1', 'trunkline.ini.5', 'trunklined.8', 'trunkline', '_trunkline'],
  command: [
    find_program('/usr/bin/python3'), '-B', '@INPUT0@', '@OUTDIR@', meson.project_version(), '@INPUT1@',
    trunkline, trunklined, trunkline_perf,
  ],
  install: true,
  install_dir: [
    man / 'man1', man / 'man1', man / 'man5', man / 'man8',
    bash_completions, get_option('datadir') / 'zsh/vendor-completions',
  ],
)
foreach program : ['trunklined', 'trunkline-perf']
  install_symlink(program, pointing_to: 'trunkline', install_dir: bash_completions)
endforeach

alias_target('installed', manual, client_lib)
