fault_dep = declare_dependency(
  link_with: static_library('fault', 'fault.c', 'hosts.c', dependencies: support_dep),
  dependencies: [support_dep, strata_internal_dep],
)

# Each program, with the functions that it stands in for.
faults = {}
foreach name, wrapped : {
  'deaths': '',
  'links': '',
  'mismatch': '',
  'races': 'mmap64 munmap',
  'setup': '''malloc calloc realloc aligned_alloc strdup strndup open_memstream fopen64 opendir
    dlopen open64 memfd_create fchmod ftruncate64 fstat64 madvise mmap64 getrandom getifaddrs
    socket bind setsockopt getsockname pthread_create''',
  'soak': '',
  'stalls': '',
  'surroundings': '',
  'unruly': 'ofi_send ofi_receive ofi_progress ofi_abandon',
}
  wraps = []
  foreach function : wrapped.split()
    wraps += '-Wl,--wrap=' + function
  endforeach
  faults += {name: executable(name, name + '.c', dependencies: fault_dep, link_args: wraps)}
endforeach

foreach name : ['deaths', 'setup', 'stalls', 'unruly']
  test(name, faults[name], suite: 'jobs', timeout: 600)
endforeach
foreach name : ['mismatch', 'races']
  test(name, faults[name], suite: ['jobs', 'threads'], timeout: 300)
endforeach
test(
  'surroundings',
  on_hosts,
  args: ['0', faults['surroundings']],
  suite: ['ci', 'unsanitized'],
  timeout: 300,
)
test('links', on_hosts, args: ['2', faults['links']], suite: 'ci', timeout: 300)
test('soak', on_hosts, args: ['3', faults['soak'], '1', '1000', '20', '0'], suite: 'ci', timeout: 600)

foreach name, options : {
  'survive': ['-n', '4'],
  'survive-on-hosts': ['--hosts', '1+1+2', '--with', 'prterun'],
}
  test(name, find_program('survive'), args: [survive, options], suite: 'ci', timeout: 120)
endforeach
