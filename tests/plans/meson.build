scenario_dep = declare_dependency(
  link_with: static_library('scenario', 'scenario.c', dependencies: [engine_dep, support_dep]),
  dependencies: [engine_dep, support_dep],
)

plan_checks = {}
foreach name : ['random']
  plan_checks += {name: executable(name, name + '.c', dependencies: scenario_dep)}
  test('plans-' + name, plan_checks[name], suite: 'unit', timeout: 300)
endforeach
