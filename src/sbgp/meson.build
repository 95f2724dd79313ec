core_sources += files(
  'hwloc_library.c',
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
# The library is loaded at run time.
hwloc = dependency('hwloc', version: ['>=2.1', '<3'])
core_dependencies += hwloc.partial_dependency(compile_args: true, includes: true)
core_sources += configure_file(
  output: 'hwloc_folder.h',
  configuration: {'HWLOC_FOLDER': '"@0@"'.format(hwloc.get_variable('libdir'))},
)
