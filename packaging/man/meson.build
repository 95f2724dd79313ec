# The pages are made from the header and from each tool's --help, so they cannot fall behind.
make_page = find_program('make-page')
page_settings = {
  'capture': true,
  'depend_files': files('roff.awk', 'header.awk', 'help.awk'),
  'install': true,
}

custom_target(
  input: '../../include/strata.h',
  output: 'strata.3',
  command: [make_page, meson.project_version(), '@INPUT@'],
  install_dir: get_option('mandir') / 'man3',
  kwargs: page_settings,
)
foreach line : import('fs').read('../../include/strata.h').split('\n')
  if line.startswith('STRATA_API ')
    install_symlink(
      line.split('(')[0].split(' ')[-1].strip('*') + '.3',
      pointing_to: 'strata.3',
      install_dir: get_option('mandir') / 'man3',
    )
  endif
endforeach

foreach tool : meson.can_run_host_binaries() ? installed_tools : []
  custom_target(
    input: tool,
    output: '@PLAINNAME@.1',
    command: [make_page, meson.project_version(), '@INPUT@'],
    install_dir: get_option('mandir') / 'man1',
    kwargs: page_settings,
  )
endforeach
