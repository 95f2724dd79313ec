fault_dep = declare_dependency(
  link_with: static_library('fault', 'fault.c', dependencies: support_dep),
  dependencies: [support_dep, strata_internal_dep],
)

foreach name : ['mismatch']
  test(name, executable(name, name + '.c', dependencies: fault_dep), suite: 'jobs', timeout: 300)
endforeach
