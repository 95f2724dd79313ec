oshmem = dependency('', required: false)
if component_headers_found
  oshmem = cc.find_library(
    'oshmem',
    dirs: component_mpi.get_variable('libdir'),
    has_headers: 'oshmem_config.h',
    header_args: component_args,
    required: false,
  )
endif

scoll_option = get_option('scoll').require(
  oshmem.found(),
  error_message: 'it needs Open MPI 4.1 with OpenSHMEM and its internal headers',
)
if scoll_option.allowed()
  components += {
    'scoll': shared_module(
      'mca_scoll_strata',
      component_sources,
      files('collectives.c', 'component.c'),
      dependencies: [component_dependencies, oshmem],
      kwargs: component_settings,
    ),
  }
endif
