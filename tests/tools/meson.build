faulty_bench = executable(
  'faulty-bench',
  [bench_sources, 'faulty_run.c'],
  link_args: '-Wl,--wrap=strata_run',
  dependencies: [measure_dep, strata_internal_dep],
)
test(
  'strata-bench',
  find_program('bench.sh'),
  args: [launch.full_path(), strata_bench, faulty_bench, hello],
  suite: 'jobs',
  timeout: 300,
)
test('comparison report', find_program('compare.sh'), suite: 'unit')
