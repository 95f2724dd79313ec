# The timing code, which strata-tune and the tests use too, as "bench/measure.h".
measure_dep = declare_dependency(
  link_with: static_library(
    'measure',
    files('footprint.c', 'measure.c', 'workload.c'),
    include_directories: internal_include,
  ),
  include_directories: include_directories('..'),
)
