test(
  'tune search',
  executable(
    'test_search',
    'test_search.c',
    tune_sources,
    dependencies: [measure_dep.partial_dependency(includes: true), support_dep, strata_internal_dep],
  ),
  suite: 'jobs',
  timeout: 120,
)
test(
  'tune command line',
  find_program('command-line'),
  args: [launch.full_path(), strata_tune, strata_bench],
  suite: 'ci',
  timeout: 180,
)
