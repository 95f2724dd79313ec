# The shared part is compiled once for each host, against that host's mpi.h. It finds the MPI
# library at run time, so nothing here needs to link to one.
embed_include = include_directories('.')
subdir('shared')
embed_dependencies = [strata_hosted_dep, dependency('dl')]

# Makes one object of static libraries, so that objcopy can hide its names from the rest of a link.
prelink = cc.cmd_array() + ['-r', '-nostdlib']
# Link-time optimisation must end here, as objcopy cannot hide a name in the compiler's own form.
if get_option('b_lto') or ' '.join(get_option('c_args')).contains('-flto')
  prelink += ['-flto'] + cc.get_supported_link_arguments('-flinker-output=nolto-rel')
endif
prelink += ['-o', '@OUTPUT@', '-Wl,--whole-archive', '@INPUT@', '-Wl,--no-whole-archive']
objcopy = find_program('objcopy')

# The MPIs that were found, by ABI.
mpi_dependencies = {}
foreach abi, package : {'openmpi': 'ompi-c', 'mpich': 'mpich'}
  mpi = dependency(package, required: get_option(abi), include_type: 'system')
  if mpi.found()
    mpi_dependencies += {abi: mpi}
  endif
endforeach

preload_libraries = {}
if mpi_dependencies.keys().length() > 0
  subdir('preload')
  preload_library = shared_library(
    'strata-mpi',
    preload_sources,
    c_args: preload_arguments,
    include_directories: embed_include,
    dependencies: embed_dependencies + pmix.partial_dependency(compile_args: true, includes: true),
    gnu_symbol_visibility: 'hidden',
    link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'preload/exports.map'],
    link_depends: 'preload/exports.map',
    install: true,
  )
  # Version 1.0 had a library for each ABI, and those names are now links.
  foreach abi : mpi_dependencies.keys()
    name = 'libstrata-@0@.so'.format(abi)
    install_symlink(name, pointing_to: 'libstrata-mpi.so', install_dir: get_option('libdir'))
    preload_libraries += {
      abi: custom_target(
        'strata-' + abi,
        input: preload_library,
        output: name,
        command: ['ln', '-sf', 'libstrata-mpi.so', '@OUTPUT@'],
        build_by_default: true,
      ),
    }
  endforeach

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
