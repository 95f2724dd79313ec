install_headers('../include/strata.h')
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/strata', strip_directory: true)

# The static library is one object in which only the public names are still global, so that no
# internal name can clash with a program's.
prelinked = custom_target(input: [core, boot], output: 'prelinked.o', command: prelink)
localized = custom_target(
  input: prelinked,
  output: 'strata.o',
  command: [objcopy, '-w', '--keep-global-symbol=strata_*', '@INPUT@', '@OUTPUT@'],
)
static_library('strata', localized, link_language: 'c', install: true)

# These are flags, not Requires.private, or a user of the shared library would need their .pc files.
inih_folder = dependency('inih').get_variable(pkgconfig: 'libdir', default_value: '')
static_flags = (inih_folder == '' ? [] : ['-L' + inih_folder]) + ['-linih', '-lm', '-ldl', '-lpthread']

import('pkgconfig').generate(
  name: 'strata',
  description: 'Hierarchical collectives over shared memory and the network',
  libraries: ['-L${libdir}', '-lstrata'] + (tool_rpath == '' ? [] : ['-Wl,-rpath,${libdir}']),
  libraries_private: static_flags,
)

prefix_from_libdir = get_option('prefix')
if not get_option('libdir').startswith('/')
  prefix_from_libdir = '${_strata_libdir}'
  foreach part : get_option('libdir').split('/')
    prefix_from_libdir = prefix_from_libdir / '..'
  endforeach
endif
foreach name : ['strata-config.cmake', 'strata-config-version.cmake']
  configure_file(
    input: 'cmake' / name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'MAJOR': meson.project_version().split('.')[0],
      'INCLUDEDIR': prefix_from_libdir / get_option('includedir'),
      'STATIC_FLAGS': ';'.join(static_flags),
    },
    install_dir: get_option('libdir') / 'cmake/strata',
  )
endforeach

if preload_libraries.keys().length() > 0
  configure_file(
    input: 'modulefile.in',
    output: 'modulefile',
    configuration: {
      'VERSION': meson.project_version(),
      'BINDIR': get_option('prefix') / get_option('bindir'),
      'LIBDIR': get_option('prefix') / get_option('libdir'),
    },
    install_dir: get_option('datadir') / 'strata',
  )
endif

subdir('man')
