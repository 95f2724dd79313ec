core_sources += files(
  'layout.c',
  'level.c',
  'locality.c',
  'location.c',
  'machine.c',
  'placement.c',
  'process.c',
  'query.c',
  'tree.c',
)
core_dependencies += dependency('hwloc', version: '>=2.1')
