faulty_bench = executable(
  'faulty-bench',
  [bench_sources, 'faulty_run.c'],
  link_args: '-Wl,--wrap=strata_run',
  dependencies: [measure_dep, tool_dep],
)
test(
  'strata-bench',
  find_program('bench.sh'),
  args: [launch.full_path(), strata_bench, faulty_bench, hello],
  suite: 'jobs',
  timeout: 300,
)
test('comparison report', find_program('compare.sh'), suite: 'unit')

real_traffic = executable(
  'real-traffic',
  'real_traffic.c',
  link_args: '-Wl,--wrap=ofi_send',
  dependencies: [support_dep, strata_internal_dep],
)
foreach run : [
  ['jobs', '2+1+2', ['8', '5000', '120K']],
  ['ci', '2x1', ['8', '64K', '9M']],
  ['ci', '5x1', ['8', '5000', '1M']],
  ['ci', '3x3', ['8', '2000', '100K']],
  ['extended', '16x4', ['8', '1000', '16K']],
]
  test(
    'strata-sim predicts ' + run[1],
    find_program('sim_traffic.sh'),
    args: [launch.full_path(), real_traffic, strata_sim, run[1], run[2]],
    suite: run[0],
    timeout: 300,
  )
endforeach
test('strata-sim', find_program('sim.sh'), args: strata_sim, suite: 'unit', timeout: 300)
test(
  'strata-sim, a million ranks',
  strata_sim,
  args: ['--layout', '8192x2x64', '--bytes', '8', '--memory', '4G', 'allreduce'],
  suite: 'extended',
  timeout: 600,
)
test(
  'strata-info',
  find_program('info.sh'),
  args: [strata_info, launch.full_path()],
  suite: 'jobs',
  timeout: 300,
)
