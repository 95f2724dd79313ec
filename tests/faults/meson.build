fault_dep = declare_dependency(
  link_with: static_library('fault', 'fault.c', 'hosts.c', dependencies: support_dep),
  dependencies: [support_dep, strata_internal_dep],
)

foreach name : ['mismatch', 'deaths', 'stalls']
  test(name, executable(name, name + '.c', dependencies: fault_dep), suite: 'jobs', timeout: 300)
endforeach

soak = executable('soak', 'soak.c', dependencies: fault_dep)
test('soak', on_hosts, args: ['3', soak, '1', '1000', '20', '0'], suite: 'ci', timeout: 600)
links = executable('links', 'links.c', dependencies: fault_dep)
test('links', on_hosts, args: ['2', links], suite: 'ci', timeout: 300)
surroundings = executable('surroundings', 'surroundings.c', dependencies: fault_dep)
test('surroundings', on_hosts, args: ['0', surroundings], suite: ['jobs', 'unsanitized'], timeout: 300)
