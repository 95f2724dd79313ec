# The shared part is compiled once for each host, against that host's mpi.h. It finds the MPI
# library at run time, so nothing here needs to link to one.
embed_include = include_directories('.')
subdir('shared')
embed_dependencies = [strata_hosted_dep, dependency('dl')]

# By ABI, for those that were found: the MPI, and its preload library.
mpi_dependencies = {}
preload_libraries = {}
preload_exports = files('preload/exports.map')
foreach abi, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  mpi = dependency(package, required: get_option(abi), include_type: 'system')
  if not mpi.found()
    continue
  endif
  preload_arguments = {
    'include_directories': embed_include,
    'dependencies': embed_dependencies + mpi.partial_dependency(compile_args: true, includes: true),
    'gnu_symbol_visibility': 'hidden',
  }
  large_counts = []
  if cc.has_header_symbol('mpi.h', 'MPI_Allreduce_c', dependencies: mpi)
    large_counts = static_library(
      'large-counts-' + abi,
      'preload/collectives.c',
      c_args: '-DLARGE_COUNTS',
      kwargs: preload_arguments,
    )
  endif
  mpi_dependencies += {abi: mpi}
  preload_libraries += {
    abi: shared_library(
      'strata-' + abi,
      embed_shared_sources,
      files('preload/collectives.c', 'preload/comms.c', 'preload/entry.c'),
      link_whole: large_counts,
      link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'preload/exports.map'],
      link_depends: preload_exports,
      install: true,
      kwargs: preload_arguments,
    ),
  }
endforeach

if preload_libraries.keys().length() > 0
  strata_exec = configure_file(
    input: 'strata-exec.in',
    output: 'strata-exec',
    configuration: {
      'VERSION': meson.project_version(),
      'LIBDIR_FROM_BINDIR': libdir_from_bindir.replace('\'', '\'"\'"\''), # for single quotes
    },
    install_dir: get_option('bindir'),
    install_mode: 'rwxr-xr-x',
  )
  installed_tools += strata_exec
endif

subdir('mca')
subdir('coll')
subdir('scoll')
