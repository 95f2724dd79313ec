# on-peer builds these against each peer; this build only puts them before the compilers.
yardstick_mpi = dependency('mpich', required: false)
if yardstick_mpi.found()
  static_library(
    'yardstick',
    files('census.c', 'patterns.c', 'traffic.c', 'yardstick.c'),
    dependencies: yardstick_mpi.as_system(),
  )
endif

executable('kernels', 'kernels.c', dependencies: strata_internal_dep)

if pmix.found()
  executable('socket-floor', 'socket-floor.c', dependencies: strata_internal_dep)
endif
