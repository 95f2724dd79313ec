core_sources += files(
  'algorithm.c',
  'ini_file.c',
  'log.c',
  'random.c',
  'settings.c',
  'settings_table.c',
  'sized.c',
  'status.c',
  'text.c',
)
core_dependencies += dependency('inih')
