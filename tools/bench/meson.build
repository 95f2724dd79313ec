# The timing code, which strata-tune and the tests use too, as "bench/measure.h".
measure_dep = declare_dependency(
  link_with: static_library(
    'measure',
    files('footprint.c', 'measure.c', 'workload.c'),
    include_directories: internal_include,
  ),
  include_directories: include_directories('..'),
)

bench_sources = files('main.c', 'options.c', 'setup.c')
strata_bench = executable(
  'strata-bench',
  bench_sources,
  dependencies: [measure_dep, tool_dep],
  install: true,
  install_rpath: tool_rpath,
)
installed_tools += strata_bench
