fault_library = static_library('fault', 'fault.c', 'hosts.c', 'relay.c', dependencies: support_dep)
fault_dep = declare_dependency(
  link_with: fault_library,
  dependencies: [support_dep, strata_internal_dep],
)

subdir('sabotage')

# Each program, with the functions that it stands in for.
faults = {}
foreach name, wrapped : {
  'bystanders': '',
  'chains': '',
  'containers': '',
  'crowd': '',
  'deaths': '',
  'ipv6': '',
  'limits': '',
  'links': '',
  'mismatch': '',
  'quarrels': '',
  'races': 'mmap64 munmap',
  'soak': '',
  'stalls': '',
  'store': '',
  'strangers': '',
  'surroundings': '',
  'unruly': 'ofi_send ofi_receive ofi_progress ofi_cancel',
}
  wraps = []
  foreach function : wrapped.split()
    wraps += '-Wl,--wrap=' + function
  endforeach
  faults += {name: executable(name, name + '.c', dependencies: fault_dep, link_args: wraps)}
endforeach

foreach name : ['bystanders', 'deaths', 'quarrels', 'stalls', 'unruly']
  test(name, faults[name], suite: 'jobs', timeout: 600)
endforeach
test('chains', faults['chains'], suite: 'ci', timeout: 300)
foreach name : ['mismatch', 'races']
  test(name, faults[name], suite: ['jobs', 'threads'], timeout: 300)
endforeach
foreach name : ['containers', 'limits', 'strangers', 'surroundings']
  test(name, on_hosts, args: ['0', faults[name]], suite: ['ci', 'unsanitized'], timeout: 300)
endforeach
test('ipv6', on_hosts, args: ['3', faults['ipv6']], suite: 'ci', timeout: 300)
test('store', on_hosts, args: ['3', faults['store']], suite: 'ci', timeout: 300)
test('crowd', on_hosts, args: ['16', faults['crowd']], suite: 'extended', timeout: 700)
test('links', on_hosts, args: ['2', faults['links'], 'test_a_*'], suite: 'ci', timeout: 300)
test('outage', on_hosts, args: ['2', faults['links'], 'test_outage'], suite: 'extended', timeout: 300)
test('soak', on_hosts, args: ['3', faults['soak'], '1', '1000', '20', '0'], suite: 'ci', timeout: 600)

foreach name, options : {
  'survive': ['-n', '4'],
  'survive-on-hosts': ['--hosts', '1+1+2', '--with', 'prterun'],
}
  test(name, find_program('survive'), args: [survive, options], suite: 'ci', timeout: 120)
endforeach
