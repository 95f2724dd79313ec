core_sources += files(
  'algorithm.c',
  'dynamic.c',
  'ini_file.c',
  'log.c',
  'random.c',
  'setting_value.c',
  'settings.c',
  'settings_table.c',
  'sized.c',
  'status.c',
  'text.c',
)
core_sources += configure_file(
  output: 'site.h',
  configuration: {
    'SITE_FILE_PATH': '"@0@"'.format(get_option('prefix') / get_option('sysconfdir') / 'strata.ini'),
  },
)
core_dependencies += [dependency('inih'), dependency('dl')]
