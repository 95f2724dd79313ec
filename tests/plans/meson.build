scenario_dep = declare_dependency(
  link_with: static_library('scenario', 'scenario.c', dependencies: [engine_dep, support_dep]),
  dependencies: [engine_dep, support_dep],
)

plan_checks = {}
foreach name : ['counts', 'mutations', 'random', 'sweep']
  plan_checks += {name: executable(name, name + '.c', dependencies: scenario_dep)}
  # The other two run the same code, so a sanitizer would only take time here.
  suites = name in ['counts', 'sweep'] ? ['unit', 'unsanitized'] : ['unit']
  test('plans-' + name, plan_checks[name], suite: suites, timeout: 300)
endforeach
test('plans-every-root', plan_checks['sweep'], args: '64', suite: 'extended', timeout: 600)
test(
  'plans-random-long',
  plan_checks['random'],
  args: ['1000', '20000'],
  suite: 'extended',
  timeout: 0,
)

growth = executable('growth', 'growth.c', dependencies: [scenario_dep, measure_dep])
test('growth', growth, suite: ['ci', 'unsanitized'], timeout: 600)

fast_path = executable('fast-path', 'fast_path.c', dependencies: [support_dep, strata_dep])
if get_option('optimization') in ['2', '3'] and get_option('b_sanitize') == 'none' and not get_option('b_coverage')
  test('instructions', find_program('instructions'), args: fast_path, suite: 'ci', timeout: 300)
endif
